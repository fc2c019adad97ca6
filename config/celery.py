"""The Celery app and its beat schedule."""

import os
from datetime import timedelta

from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

app = Celery("retinue", include=["config.tasks"])
app.set_default()
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://",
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
    beat_schedule={
        "clear-expired-sign-ins": {"task": "config.tasks.clear_expired_sign_ins", "schedule": timedelta(hours=1)},
    },
)
if not settings.CLUSTER:
    # The memory broker is polled, and with prefetch limits its consumer stalls for most of a second.
    app.conf.update(broker_transport_options={"polling_interval": 0.05}, worker_prefetch_multiplier=0)
