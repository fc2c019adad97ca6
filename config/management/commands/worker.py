from config.management.celery_command import CeleryCommand


class Command(CeleryCommand):
    help = "Runs a Celery worker. A cluster may have any number."
    celery_arguments = ["worker", "--without-gossip", "--without-mingle"]
