from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from agents.errors import Refusal
from agents.people.access import Actor
from agents.people.first_operator import command_line_operator
from agents.people.operators import find_operator
from agents.people.tokens import create_token
from config.startup import prepare_database


class Command(BaseCommand):
    help = "Prints a new API token as its last line."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--email", help="The operator who holds it. Default: the oldest administrator.")
        parser.add_argument("--name", default="Command line")
        parser.add_argument("--agent", action="append", help="Limits it to chatting with this agent. Repeatable.")

    def handle(self, *args: Any, email: str | None, name: str, agent: list[str] | None, **options: Any) -> None:
        prepare_database()
        try:
            holder = find_operator(email, "--email") if email else command_line_operator()
            _, secret = create_token({"name": name, "chat_agents": agent}, actor=Actor.of(holder, "command"))
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        self.stdout.write(f"A token for {holder.email}. It is shown only now.\n{secret}")
