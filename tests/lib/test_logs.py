import subprocess
import sys

from tests.processes import ROOT, environment

LEAKS = """
import logging, threading, warnings
from constal.lib import logs, startup

startup.set_up_django()
logs.catch_strays()
secret = "jane" + "@example.com"
logging.getLogger("httpx2").error(f"GET /people/{secret} failed")
logging.getLogger("psycopg").error("bad value %s", secret)
warnings.warn(secret)
try:
    try:
        int(secret)
    except ValueError as error:
        raise KeyError(secret) from error
except KeyError:
    logging.getLogger("runs.engine").exception("Run %s failed.", "run_1")
thread = threading.Thread(target=int, args=[secret])
thread.start()
thread.join()
float(secret)
"""


def test_no_library_message_or_exception_text_reaches_the_log(tmp_path):
    log = subprocess.run(
        [sys.executable, "-c", LEAKS], env=environment(tmp_path), cwd=ROOT, capture_output=True, text=True
    ).stderr
    assert "jane" not in log
    assert "Run run_1 failed." in log and "Caused by builtins.ValueError" in log
    assert (log.count("not written"), log.count("Nothing caught this exception.")) == (3, 2)
