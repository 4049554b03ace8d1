import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection


def at_once(count, action):
    """Call `action(n)` on several threads at the same moment. Returns each one's result or exception."""
    barrier = threading.Barrier(count)

    def act(n):
        barrier.wait()
        try:
            return action(n)
        except Exception as error:
            return error
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(act, range(count)))
