"""One person's web conversations with one agent. Every method runs on a database thread."""

from dataclasses import dataclass
from typing import Any

from agents.people.access import EndUser
from agents.process import sql
from agents.process.rate_limits import take_all
from channels_app.web.callers import Caller
from channels_app.web.exports import export_link
from channels_app.web.standing import standing_of
from channels_app.website import limits
from sessions_app.attachments.links import download_url, upload_ticket
from sessions_app.conversations import cancel_turn
from sessions_app.feedback import rate_reply
from sessions_app.handoff.actions import leave_contact
from sessions_app.models import Conversation
from sessions_app.privacy.actions import erase_own
from sessions_app.reading import WEB, Access, Parties, access_to, no_such_conversation
from sessions_app.turn.store import Head

PAGE_SIZE = 30


@dataclass(frozen=True, slots=True)
class OwnConversations:
    caller: Caller
    network: str
    origin: str  # of the page that holds the socket

    @property
    def agent_id(self) -> str:
        return self.caller.site.agent.id

    def authorize(self, conversation_id: str) -> Access:
        asker = self.caller.identify()
        row = sql.one(
            "SELECT started_by_id FROM sessions_app_conversation"
            " WHERE id = %s AND agent_id = %s AND participant = %s AND channel = %s",
            conversation_id,
            self.agent_id,
            asker.participant,
            WEB,
        )
        if row is None:
            raise no_such_conversation()
        owner_id = self.caller.site.agent.owner_id
        return access_to(asker, Parties(self.agent_id, owner_id, WEB, row[0], asker.participant, ""))

    def screen(self, head: Head) -> None:
        if isinstance(user := self.caller.asker, EndUser):
            limits.admit_message(user, self.network, self.caller.site.website, earlier=head.message_count)

    def page(self, before: str | None) -> dict[str, Any]:
        """Newest first. `next` is the `before` of the following page."""
        participant = self.caller.identify().participant
        own = Conversation.objects.filter(agent_id=self.agent_id, participant=participant, channel=WEB)
        if before:
            last = own.filter(pk=before).values("created_at")[:1]
            own = own.filter(created_at__lte=last).exclude(created_at=last, pk__gte=before)
        rows = list(own.order_by("-created_at", "-pk").values("id", "title", "created_at")[: PAGE_SIZE + 1])
        return {"results": rows[:PAGE_SIZE], "next": rows[PAGE_SIZE - 1]["id"] if len(rows) > PAGE_SIZE else None}

    def cancel(self, conversation_id: str) -> bool:
        self.authorize(conversation_id)
        return cancel_turn(conversation_id, actor=self.caller.asker)

    def rate(self, conversation_id: str, turn: int, rating: str | None) -> None:
        self.authorize(conversation_id)
        rate_reply(conversation_id, {"turn": turn, "rating": rating}, actor=self.caller.asker)

    def leave_contact(self, conversation_id: str, email: str) -> None:
        self.authorize(conversation_id)
        leave_contact(conversation_id, {"email": email}, actor=self.caller.asker)

    def upload_ticket(self, name: str, size: int) -> dict[str, Any]:
        asker = self.caller.identify()
        return upload_ticket(asker, self.agent_id, self.origin, name, size, standing=standing_of(self.caller))

    def download_url(self, conversation_id: str, attachment_id: str) -> str:
        self.authorize(conversation_id)
        return download_url(conversation_id, attachment_id, actor=self.caller.asker, standing=standing_of(self.caller))

    def export_url(self) -> str:
        return export_link(self.agent_id, self.caller.identify().participant, standing_of(self.caller))

    def count_erasure(self) -> None:
        if isinstance(user := self.caller.asker, EndUser):
            take_all(limits.ERASURES.of(user, self.network))

    def erase(self) -> int:
        return erase_own(self.caller.identify(), self.agent_id)
