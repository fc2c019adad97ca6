"""Celery's worker and beat as threads of the one process of embedded mode."""

import threading

from celery.beat import Service

from config.celery import app


def start() -> None:
    """The threads end with the process. Work is a row first, so whatever they had in hand is found again."""
    worker = app.WorkController(without_gossip=True, without_mingle=True, without_heartbeat=True)
    threading.Thread(target=worker.start, name="celery-worker", daemon=True).start()
    beat = Service(app, scheduler_cls=app.conf.beat_scheduler)
    threading.Thread(target=beat.start, name="celery-beat", daemon=True).start()
