from celery import shared_task

from channels_app.platforms.service import clear_old_rows


@shared_task
def clear_old_platform_rows() -> None:
    clear_old_rows()
