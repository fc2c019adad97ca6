"""The inbox, and what operators and end users do in a handoff."""

from typing import Annotated, Any

import msgspec
from django.urls import path
from msgspec import UNSET, Meta, UnsetType

from agents.api.base import Endpoint, operation
from agents.api.pages import Page, PageQuery
from agents.models import Role
from agents.patches import Json
from agents.people.access import get_agent
from channels_app.api.conversations import Event, HandoffState
from sessions_app.events import present
from sessions_app.handoff import actions
from sessions_app.handoff.inbox import InboxItem, State, case_in, inbox_of, with_cases
from sessions_app.models import Conversation, Handoff


class Moved(msgspec.Struct):
    handoff: HandoffState


class InboxQuery(PageQuery):
    handoff: State | UnsetType = UNSET
    agent: Annotated[str, Meta(description="An id or a slug.")] = ""


def _item_json(conversation: Conversation) -> Json:
    own = {
        name: getattr(conversation, name) for name in ("id", "title", "channel", "end_user_id", "handoff", "last_seq")
    }
    case = msgspec.structs.asdict(case_in(conversation.events.all()))
    return own | case | {"agent": conversation.agent_id, "since": conversation.handoff_since}


class _HandoffEndpoint(Endpoint):
    tag = "Human handoff"


class Inbox(_HandoffEndpoint):
    @operation(
        "List the inbox",
        "The handoffs of the agents on which you have the inbox role, oldest first.",
        answer=Page[InboxItem],
        query=InboxQuery,
    )
    def get(self) -> Page[Any]:
        rows = inbox_of(self.actor)
        if self.query.handoff:
            rows = rows.filter(handoff=self.query.handoff)
        if self.query.agent:
            rows = rows.filter(agent=get_agent(self.query.agent, actor=self.actor, role=Role.INBOX))
        return self.page(with_cases(rows), "handoff_since", "id", show=_item_json)


class TakeOver(_HandoffEndpoint):
    @operation("Take a conversation over", "The agent falls silent, and drops what it was writing.", answer=Moved)
    def post(self) -> Json:
        actions.take_over(self.kwargs["id"], actor=self.actor)
        return {"handoff": Handoff.TAKEN.value}


class Reply(_HandoffEndpoint):
    @operation(
        "Reply as a person",
        "Also takes the conversation over.",
        body=actions.NewReply,
        answer=Event,
        headers={"Idempotency-Key": "A repeat with the same key sends nothing, and gets the first answer."},
    )
    def post(self) -> Json | None:
        key = self.request.headers.get("Idempotency-Key", "")
        logged = actions.reply_as_operator(self.kwargs["id"], self.body, actor=self.actor, key=key)
        return present(logged, for_operator=True)


class HandBack(_HandoffEndpoint):
    @operation("Hand a conversation back", "It leaves the inbox, and the agent answers the next message.", answer=Moved)
    def post(self) -> Json:
        actions.hand_back(self.kwargs["id"], actor=self.actor)
        return {"handoff": ""}


class LeaveContact(_HandoffEndpoint):
    open_to_chat_tokens = True

    @operation(
        "Leave an email address",
        "For the end user, once, after nobody came in time.",
        body=actions.Contact,
        answer=Moved,
    )
    def post(self) -> Json:
        actions.leave_contact(self.kwargs["id"], self.body, actor=self.actor)
        return {"handoff": Handoff.CONTACT_LEFT.value}


urlpatterns = [
    path("api/inbox", Inbox.as_view()),
    path("api/conversations/<str:id>/take-over", TakeOver.as_view()),
    path("api/conversations/<str:id>/reply", Reply.as_view()),
    path("api/conversations/<str:id>/hand-back", HandBack.as_view()),
    path("api/conversations/<str:id>/contact", LeaveContact.as_view()),
]
