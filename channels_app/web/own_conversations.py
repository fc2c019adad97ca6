"""One operator's web conversations with one agent. Every method runs on a database thread."""

from dataclasses import dataclass
from typing import Any

from agents.people.access import Actor, get_agent
from agents.process import sql
from sessions_app.admission import Identify
from sessions_app.conversations import cancel_turn
from sessions_app.reading import WEB, Access, Parties, access_to, conversations_of, no_such_conversation

PAGE_SIZE = 30


class AlreadyStarted(Exception):
    def __init__(self, conversation_id: str) -> None:
        self.conversation_id = conversation_id


@dataclass(frozen=True, slots=True)
class OwnConversations:
    identify: Identify
    agent_id: str

    def authorize(self, conversation_id: str) -> Access:
        actor = self.identify()
        row = sql.one(
            "SELECT a.owner_id FROM sessions_app_conversation c JOIN agents_agent a ON a.id = c.agent_id"
            " WHERE c.id = %s AND c.agent_id = %s AND c.started_by_id = %s AND c.channel = %s",
            conversation_id,
            self.agent_id,
            actor.person_id,
            WEB,
        )
        if row is None:
            raise no_such_conversation()
        return access_to(actor, Parties(self.agent_id, row[0], WEB, actor.person_id, actor.participant, ""))

    def identify_starter(self, key: str) -> Actor:
        """Raises AlreadyStarted if a message with this key began a conversation.

        It runs inside the transaction that would start one, and the person's row stays locked until that ends, so
        two copies of a first message cannot both pass.
        """
        actor = self.identify()
        if locked := sql.lock("p"):
            sql.one(f"SELECT 1 FROM agents_person p WHERE id = %s{locked}", actor.person_id)
        earlier = sql.one(
            "SELECT c.id FROM sessions_app_conversation c JOIN sessions_app_event e ON e.conversation_id = c.id"
            " WHERE c.started_by_id = %s AND c.agent_id = %s AND c.channel = %s AND e.idempotency_key = %s",
            actor.person_id,
            self.agent_id,
            WEB,
            key,
        )
        if earlier:
            raise AlreadyStarted(earlier[0])
        return actor

    def cancel(self, conversation_id: str) -> bool:
        self.authorize(conversation_id)
        return cancel_turn(conversation_id, actor=self.identify())

    def page(self, before: str | None) -> dict[str, Any]:
        """Newest first. `next` is the `before` of the following page."""
        actor = self.identify()
        agent = get_agent(self.agent_id, actor=actor)
        own = conversations_of(actor).filter(agent=agent, started_by_id=actor.person_id, channel=WEB)
        if before:
            last = own.filter(pk=before).values("created_at")[:1]
            own = own.filter(created_at__lte=last).exclude(created_at=last, pk__gte=before)
        rows = list(own.order_by("-created_at", "-pk").values("id", "title", "created_at")[: PAGE_SIZE + 1])
        return {"results": rows[:PAGE_SIZE], "next": rows[PAGE_SIZE - 1]["id"] if len(rows) > PAGE_SIZE else None}
