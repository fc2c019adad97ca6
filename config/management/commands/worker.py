from agents.process.loop import process_loop
from config.management.celery_command import CeleryCommand
from sessions_app.live.hub import hub


class Command(CeleryCommand):
    help = "Runs a Celery worker. A cluster may have any number."
    celery_arguments = ["worker", "--without-gossip", "--without-mingle"]

    def before_start(self) -> None:
        process_loop().call_soon_threadsafe(hub.connect)  # so that open chats hear what a task stores
