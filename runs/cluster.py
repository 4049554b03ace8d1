"""Executors inside Celery workers, and the hints that wake them."""

import logging
import signal
import threading
import time

from constal.celery import app
from runs import wakeups
from runs.engine.executor import Executor

logger = logging.getLogger(__name__)
WAKE = "constal.wake"
_HINT_GAP = 0.01
"""Seconds between a process's hints. Each costs every worker a query, and one covers all the runs queued before it."""


class Waker:
    """Turns a process's wake-ups into Celery tasks, on its own thread so that a dead broker delays no request."""

    def __init__(self) -> None:
        self._wanted = threading.Event()
        self._stopped = False

    def start(self) -> None:
        wakeups.listeners.append(self._wanted.set)
        threading.Thread(target=self._send, name="constal-waker", daemon=True).start()

    def stop(self) -> None:
        wakeups.listeners.remove(self._wanted.set)
        self._stopped = True
        self._wanted.set()

    def _send(self) -> None:
        working = True
        while self._wanted.wait() and not self._stopped:
            self._wanted.clear()
            try:
                app.send_task(WAKE)
                working = True
            except Exception as error:
                if working:
                    logger.warning(
                        "The broker is unreachable (%s). Workers find runs by polling.", type(error).__name__
                    )
                working = False
            time.sleep(_HINT_GAP if working else 1)


def work(executor: Executor, grace: float) -> None:
    """Serve until SIGTERM or SIGINT, then drain. Celery gets a thread, so a dead broker delays neither."""

    def drain(*_: object) -> None:
        executor.begin_stop(grace)
        logger.warning("The worker is draining, for up to %g seconds.", grace)

    executor.start()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, drain)
    threading.Thread(target=_take_hints, args=[executor], name="constal-celery", daemon=True).start()
    print("Constal's worker is ready.", flush=True)
    executor.join()


def _take_hints(executor: Executor) -> None:
    """The solo pool does not fork, so one worker is one executor."""

    @app.task(name=WAKE, shared=False)  # type: ignore[untyped-decorator]
    def wake() -> None:
        executor.wake()

    app.set_current()  # Celery looks a task up in the app of the thread that runs it.
    app.WorkController(pool="solo", without_gossip=True, without_mingle=True, without_heartbeat=True).start()
