"""Reading conversations, and stopping a turn."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from agents import models as agent_models
from agents.api.base import AgentEndpoint, Endpoint, operation
from agents.api.pages import Page, PageQuery
from agents.patches import Json
from agents.people.access import get_agent
from channels_app.api import streamed
from channels_app.streaming.conversation_api import MAX_SEQ
from sessions_app import models
from sessions_app.conversations import cancel_turn
from sessions_app.disclosures import DisclosureReport, report_disclosure
from sessions_app.events import Attached, Rating, Status, present
from sessions_app.feedback import ratings_in
from sessions_app.reading import as_logged, conversations_of, get_conversation, transcript_events, transcript_line

Event = Annotated[dict[str, Any], Meta(description="`type`, `seq`, `turn`, `at` and the fields of that type.")]
HandoffState = Annotated[
    Literal["", "waiting", "taken", "missed", "contact_left"],
    Meta(description="Empty while it is not in the inbox. The agent is silent while `waiting` or `taken`."),
]


class Conversation(msgspec.Struct):
    id: str
    agent: str
    version: int
    channel: str
    end_user_id: str
    started_by: Annotated[str | None, Meta(description="The operator who started it, or whose token did.")]
    title: str
    status: Annotated[str, Meta(description="How the last finished turn ended. Empty before the first.")]
    running: bool
    thumbs_down: Annotated[bool, Meta(description="Whether any reply has one.")]
    handoff: HandoffState
    variables: dict[str, Any]
    last_seq: int
    created_at: datetime
    updated_at: datetime


class Message(msgspec.Struct):
    role: Literal["user", "assistant"]
    text: str
    turn: int
    at: datetime
    attachments: list[Attached] | UnsetType = UNSET
    rating: Rating | UnsetType = UNSET
    status: Status | UnsetType = UNSET
    by_person: Annotated[bool, Meta(description="An operator wrote it.")] | UnsetType = UNSET


class Cancellation(msgspec.Struct):
    cancelled: Annotated[bool, Meta(description="Whether a turn was running.")]


class AgentConversationQuery(PageQuery):
    status: Status | UnsetType = UNSET
    channel: str | UnsetType = UNSET
    end_user_id: str | UnsetType = UNSET
    thumbs_down: bool | UnsetType = UNSET
    q: Annotated[str, Meta(max_length=200, description="Text that the title holds.")] = ""


class ConversationQuery(AgentConversationQuery):
    agent: Annotated[str, Meta(description="An id or a slug.")] = ""


class EventQuery(PageQuery):
    after: Annotated[int, Meta(ge=0, le=MAX_SEQ, description="Only events with a higher `seq`.")] = 0


def _conversation_json(conversation: models.Conversation, *, for_operator: bool = True) -> Json:
    starter = conversation.started_by if for_operator else None
    derived = {
        "agent": conversation.agent_id,
        "started_by": starter.email if starter else None,
        "running": conversation.unanswered > 0,
        "variables": conversation.variables if for_operator else {},  # a pre-processor writes to them
    }
    return {
        name: getattr(conversation, name) for name in Conversation.__struct_fields__ if name not in derived
    } | derived


def _list(view: Endpoint, agent: agent_models.Agent | UnsetType) -> Page[Any]:
    query = view.query
    wanted = {"agent": agent, "status": query.status, "channel": query.channel, "end_user_id": query.end_user_id}
    wanted["thumbs_down"] = query.thumbs_down
    rows = conversations_of(view.actor).filter(**{key: value for key, value in wanted.items() if value is not UNSET})
    if query.q:
        rows = rows.filter(title__icontains=query.q)
    return view.page(rows.select_related("started_by"), "-created_at", "-id", show=_conversation_json)


class Conversations(Endpoint):
    tag = "Conversations"

    @operation(
        "List conversations",
        "Those that you may read, newest first.",
        answer=Page[Conversation],
        query=ConversationQuery,
    )
    def get(self) -> Page[Any]:
        return _list(self, get_agent(self.query.agent, actor=self.actor) if self.query.agent else UNSET)


class AgentConversations(AgentEndpoint):
    tag = "Conversations"
    role = None

    @operation("List an agent's conversations", answer=Page[Conversation], query=AgentConversationQuery)
    def get(self) -> Page[Any]:
        return _list(self, self.agent)

    post = streamed.start_conversation


class _ConversationEndpoint(Endpoint):
    tag = "Conversations"
    open_to_chat_tokens = True


class OneConversation(_ConversationEndpoint):
    @operation("Get a conversation", answer=Conversation)
    def get(self) -> Json:
        conversation, access = get_conversation(self.kwargs["id"], actor=self.actor)
        return _conversation_json(conversation, for_operator=access.for_operator)


class Messages(_ConversationEndpoint):
    @operation("List messages", "Oldest first: each message, then its reply.", answer=Page[Message], query=PageQuery)
    def get(self) -> Page[Any]:
        conversation, _ = get_conversation(self.kwargs["id"], actor=self.actor)
        ratings = ratings_in(conversation.pk)

        def show(event: models.Event) -> Json:
            line = transcript_line(event)
            if line["role"] == "user":
                return line | ({"attachments": files} if (files := event.data.get("attachments")) else {})
            return line | ({"rating": ratings[event.turn]} if event.turn in ratings else {})

        return self.page(transcript_events(conversation.pk), "turn", "seq", show=show)

    post = streamed.send_message


class Events(_ConversationEndpoint):
    @operation(
        "List events",
        "The stored log, oldest first. A chat-only token gets only the public types and fields.",
        answer=Page[Event],
        query=EventQuery,
        stream="The stored events after `after`, and then new ones as they happen.",
    )
    def get(self) -> Page[Any]:
        conversation, access = get_conversation(self.kwargs["id"], actor=self.actor)
        events = conversation.events.filter(seq__gt=self.query.after)
        return self.page(events, "seq", show=lambda event: present(as_logged(event), for_operator=access.for_operator))


class ReportDisclosure(_ConversationEndpoint):
    @operation(
        "Log a disclosure",
        "Records that you showed the conversation's `disclosure`, or that it was confirmed. Each is logged once.",
        body=DisclosureReport,
        answer=Event,
    )
    def post(self) -> Json | None:
        return present(report_disclosure(self.kwargs["id"], self.body, actor=self.actor), for_operator=False)


class Cancel(_ConversationEndpoint):
    @operation("Stop the running turn", "Messages that wait behind it are still answered.", answer=Cancellation)
    def post(self) -> Cancellation:
        return Cancellation(cancel_turn(self.kwargs["id"], actor=self.actor))
