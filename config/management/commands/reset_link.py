from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from agents.errors import Refusal
from agents.people.access import Actor
from agents.people.first_operator import COMMAND_LINE_EMAIL, command_line_operator
from agents.people.operators import find_operator
from agents.sign_in.links import create_operator_link
from agents.sign_in.two_factor import clear_two_factor
from config.startup import prepare_database


class Command(BaseCommand):
    help = "Prints, as its last line, a link with which a locked-out operator chooses a new password."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--email", help="The operator. Default: the oldest administrator.")
        parser.add_argument("--clear-two-factor", action="store_true", help="Also removes their second factor.")
        parser.add_argument("--port", type=int, default=8000, help="The server's port, if RETINUE_URL is not set.")

    def handle(self, *args: Any, email: str | None, port: int, **options: Any) -> None:
        prepare_database()
        origin = settings.CONSOLE_URL or settings.PUBLIC_URL or f"http://127.0.0.1:{port}"
        try:
            administrator = command_line_operator()
            person = find_operator(email, "--email") if email else administrator
            if person.email == COMMAND_LINE_EMAIL:
                raise CommandError("There is no operator yet. `retinue serve` prints a link that creates the first.")
            actor = Actor.of(administrator, "command")
            link = create_operator_link(person, {"send_email": False}, origin=origin, actor=actor)
            if options["clear_two_factor"]:
                clear_two_factor(person, actor=actor)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        self.stdout.write(f"A link for {person.email}. It works once, until {link.expires_at:%F %R} UTC.\n{link.url}")
