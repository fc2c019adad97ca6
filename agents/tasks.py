from celery import shared_task

from agents.mail import send_due_mail
from agents.process.rate_limits import clear_ended_windows


@shared_task
def send_mail() -> None:
    send_due_mail()


@shared_task
def clear_rate_windows() -> None:
    clear_ended_windows()
