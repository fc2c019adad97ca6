from celery import shared_task

from agents.mail import send_due_mail


@shared_task
def send_mail() -> None:
    send_due_mail()
