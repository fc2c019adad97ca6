"""Finds the routes that bypass Django, and turns their refusals into answers."""

import logging
import re
from collections.abc import Awaitable, Callable

from django.db import InterfaceError, OperationalError

from agents.errors import Invalid, Refusal, Unauthenticated, Unavailable
from agents.process import database
from channels_app.automations.webhook import receive_delivery
from channels_app.platforms.webhooks import receive_webhook
from channels_app.streaming import attachment_api, conversation_api, openai_api
from channels_app.streaming.exchange import Exchange, Receive, Scope, Send

logger = logging.getLogger(__name__)

Handler = Callable[..., Awaitable[None]]

ROUTES: list[tuple[str, re.Pattern[str], Handler]] = [
    ("POST", re.compile(r"/api/conversations/([^/]+)/messages"), conversation_api.post_message),
    ("POST", re.compile(r"/api/agents/([^/]+)/conversations"), conversation_api.post_conversation),
    ("GET", re.compile(r"/api/conversations/([^/]+)/events"), conversation_api.stream_events),
    ("POST", re.compile(r"/v1/chat/completions"), openai_api.chat_completions),
    ("GET", re.compile(r"/v1/models(?:/([^/]+))?"), openai_api.get_models),
    ("POST", attachment_api.UPLOAD_PATH, attachment_api.post_attachment),
    ("POST", attachment_api.TICKET_PATH, attachment_api.post_to_ticket),
    ("OPTIONS", attachment_api.TICKET_PATH, attachment_api.allow_ticket),
    ("GET", re.compile(r"/files/([^/]+)"), attachment_api.get_linked_file),
    ("POST", re.compile(r"/hooks/automations/(\w+)"), receive_delivery),
    *((method, re.compile(r"/hooks/([\w-]+)"), receive_webhook) for method in ("POST", "GET")),
]


async def serve(scope: Scope, receive: Receive, send: Send) -> bool:
    """Whether the request was one of these routes'."""
    for method, pattern, handler in ROUTES:
        if method == scope["method"] and (match := pattern.fullmatch(scope["path"])):
            exchange = Exchange(scope, receive, send)
            if handler is conversation_api.stream_events and not exchange.wants_stream:
                return False  # the stored log is a plain list
            try:
                await _handle(exchange, handler, match.groups())
            except Refusal as refusal:
                await _refuse(exchange, refusal, openai=scope["path"].startswith("/v1/"))
            return True
    return False


async def _handle(exchange: Exchange, handler: Handler, arguments: tuple[str, ...]) -> None:
    try:
        await handler(exchange, *arguments)
    except Invalid:
        if exchange.path.startswith(("/api/", "/v1/")):
            await database.read(exchange.identify)  # a stranger learns only that they need a token
        raise
    except (OperationalError, InterfaceError) as error:
        logger.warning("The database did not answer: %s", error)
        raise Unavailable("The database did not answer. Send this again.", code="database_unavailable") from None


async def _refuse(exchange: Exchange, refusal: Refusal, *, openai: bool) -> None:
    body = openai_api.error_json(refusal) if openai else refusal.as_json()
    if exchange.streaming:
        await exchange.stream([body if openai else {"type": "error", **body}], last=True)
    elif isinstance(refusal, Unauthenticated):
        await exchange.answer(refusal.status, body, [(b"www-authenticate", b"Bearer")])
    elif isinstance(refusal, Unavailable):
        await exchange.answer(refusal.status, body, [(b"retry-after", b"1")])
    else:
        # OpenAI's clients would repeat a 409, 429 or 502, and each repeat is another stored turn.
        await exchange.answer(refusal.status, body, [(b"x-should-retry", b"false")] if openai else [])
