"""The broker carries only hints, so nothing is lost with it. There are no results, ETAs or countdowns."""

from celery import Celery
from django.conf import settings

# Celery's Django fix-up would close the process's database connections around every hint.
app = Celery("constal", broker=settings.CONSTAL_REDIS_URL, fixups=[])
app.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,
    # Every worker hears a hint, since the first to ask might be full, frozen or serving another queue.
    # A hint that no worker hears is dropped, so none pile up.
    task_default_queue="constal",
    task_default_exchange_type="fanout",
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 10, "ack_emulation": False},
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=0,
)
