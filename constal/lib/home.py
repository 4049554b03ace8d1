"""Where an installation keeps its state."""

import os
from pathlib import Path

import platformdirs


def path() -> Path:
    return Path(os.environ.get("CONSTAL_HOME") or platformdirs.user_data_path("constal")).expanduser().absolute()


def write_private(file: Path, text: str) -> None:
    """Replace a file whole and durably, readable by its owner only."""
    draft = file.with_name(f"{file.name}.{os.getpid()}")
    with open(draft, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
