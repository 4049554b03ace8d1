"""Lets code inside a cluster's process stop that process at an exact line."""

import os
import signal
from pathlib import Path


def freeze_once(name):
    """Only the first process to get here stops, until it is sent SIGCONT."""
    try:
        with (Path(os.environ["FREEZE_FOLDER"]) / name).open("x") as marker:
            marker.write(str(os.getpid()))
    except FileExistsError:
        return
    signal.raise_signal(signal.SIGSTOP)
