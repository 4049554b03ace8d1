import atexit
import os
import shutil
import tempfile

from django.apps import apps

from constal.lib import startup


def enter() -> None:
    """Set up a throw-away installation, so that a test never touches the one named in the environment."""
    if apps.ready:
        return
    for name in ("CONSTAL_DATABASE_URL", "CONSTAL_REDIS_URL", "CONSTAL_KEY"):
        os.environ.pop(name, None)
    os.environ["CONSTAL_HOME"] = home = tempfile.mkdtemp(prefix="constal-test-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    startup.prepare()
