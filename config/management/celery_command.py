from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from config.startup import prepare_database


class CeleryCommand(BaseCommand):
    """Runs one of a cluster's Celery processes."""

    requires_system_checks = []
    celery_arguments: list[str]

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.CLUSTER:
            raise CommandError("Without DATABASE_URL and REDIS_URL, `retinue serve` runs the worker and beat itself.")
        prepare_database()
        from config.celery import app

        self.before_start()
        app.start(self.celery_arguments)

    def before_start(self) -> None:
        pass
