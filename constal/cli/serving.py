import socket
from argparse import Namespace

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from constal.lib import serving
from constal.lib.errors import Invalid
from runs import queues, registry
from runs.engine.executor import Executor


def demo(options: Namespace) -> None:
    from constal.demo import launch

    listener = serving.listen("127.0.0.1", options.port)
    with launch.running_shop(listener.getsockname()[1]) as welcome:
        _serve(listener, welcome)


def serve(options: Namespace) -> None:
    listener = serving.listen(options.host, options.port)
    _serve(listener, f"Constal is serving on http://{options.host}:{listener.getsockname()[1]}")


def _serve(listener: socket.socket, welcome: str) -> None:
    registry.configured()
    serving.allow_many_sockets()
    print(welcome, flush=True)
    serving.server("constal.asgi:application", lifespan="on").run([listener])


def worker(options: Namespace) -> None:
    from constal.knowledge import jobs
    from runs import cluster

    if not settings.CONSTAL_REDIS_URL:
        raise ImproperlyConfigured(
            "A worker needs CONSTAL_REDIS_URL and CONSTAL_DATABASE_URL. Without them, `serve` runs agents."
        )
    if options.capacity < 1 or not options.grace >= 0:
        raise Invalid("--capacity must be at least 1, and --grace at least 0.")
    serving.allow_many_sockets()
    executor = Executor(
        registry.configured(), queues.Scope(queues=tuple(options.queue)), options.capacity, publishes=True
    )
    jobs.start()
    cluster.work(executor, options.grace)
    jobs.stop()
