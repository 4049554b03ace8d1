"""The broker carries only hints, so nothing is lost with it. There are no results, ETAs or countdowns."""

from celery import Celery
from django.conf import settings

app = Celery("constal", broker=settings.CONSTAL_REDIS_URL)
app.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,
    task_default_queue="constal",
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 10},
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)
