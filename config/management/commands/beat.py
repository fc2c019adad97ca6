from config.management.celery_command import CeleryCommand


class Command(CeleryCommand):
    help = "Runs Celery beat. A cluster has one."
    celery_arguments = ["beat"]
