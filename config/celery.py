"""The Celery app."""

import os

from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # Django's checks would import every page into each worker

app = Celery("retinue", include=["agents.tasks", "channels_app.tasks", "config.tasks", "sessions_app.tasks"])
app.set_default()
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://localhost/",
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_ignore_result=True,
    timezone=settings.TIME_ZONE,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    worker_pool="threads",
    worker_concurrency=4,
    # The schedule is all in code, and every job is safe to run at any time, so beat keeps no file.
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule=settings.CELERY_BEAT_SCHEDULE,
)
if not settings.CLUSTER:
    # The memory broker is polled, and with prefetch limits its consumer stalls for most of a second.
    app.conf.update(broker_transport_options={"polling_interval": 0.05}, worker_prefetch_multiplier=0)
