"""Wakes a Celery task whose work is already a row, without ever making the caller wait for the broker."""

import logging
import threading

from django.conf import settings
from django.utils.module_loading import import_string

logger = logging.getLogger(__name__)

_wanted: set[str] = set()
_changed = threading.Condition()


def wake(task: str) -> None:
    """Calls that come close together may run the task once. If the broker is down, beat runs it later."""
    with _changed:
        if _publisher.ident is None:
            _publisher.start()
        _wanted.add(task)
        _changed.notify()


def _publish() -> None:
    while True:
        with _changed:
            _changed.wait_for(lambda: _wanted)
            task = _wanted.pop()
        try:
            # A cluster's web process has not loaded Celery until now.
            import_string(settings.CELERY_APP).send_task(task, retry=False, ignore_result=True)
        except Exception as error:
            logger.warning("The broker did not take %s (%s), so it waits for beat.", task, type(error).__name__)


_publisher = threading.Thread(target=_publish, name="wake-tasks", daemon=True)
