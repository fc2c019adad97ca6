from celery import shared_task

from channels_app.automations.running import start_queued_runs
from channels_app.automations.runs import clear_old_runs
from channels_app.platforms.service import clear_old_rows


@shared_task
def run_automations() -> None:
    start_queued_runs()


@shared_task
def clear_old_automation_runs() -> None:
    clear_old_runs()


@shared_task
def clear_old_platform_rows() -> None:
    clear_old_rows()
