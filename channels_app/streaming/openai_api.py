"""The OpenAI-compatible API, in which each agent is a model."""

import time
from typing import Any

import msgspec

from agents.errors import Refusal
from agents.parsing import parse
from agents.people.access import agents_of, no_such_agent
from agents.process import database
from channels_app.streaming.exchange import Exchange
from channels_app.streaming.openai_request import ChatRequest
from sessions_app.admission import start_with_message
from sessions_app.attachments.uploads import permit_upload, store_upload
from sessions_app.live.feed import Feed, Frame
from sessions_app.live.hub import hub
from sessions_app.live.signals import Cancel

CHANNEL = "openai"

_END_OF_STREAM = msgspec.Raw(b"[DONE]")
_FAILURE_STATUSES = {
    "quota_exceeded": 429,
    "context_overflow": 400,
    "images_refused": 400,
    "agent_disabled": 409,
    "cancelled": 409,
    "internal_error": 500,
}
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class NoAnswer(Refusal):
    def __init__(self, done: Frame) -> None:
        cause = done["text"] if done.get("status") == "blocked" else done.get("error") or done.get("notice")
        super().__init__(cause or "The turn was cancelled.", code=done["code"], **(done.get("quota") or {}))
        self.status = _FAILURE_STATUSES.get(self.code, 502)


def error_json(refusal: Refusal) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(refusal.status, "server_error" if refusal.status >= 500 else "invalid_request_error")
    return {"error": {**refusal.as_json()["error"], "type": kind, "param": next(iter(refusal.fields), None)}}


async def get_models(exchange: Exchange, handle: str | None) -> None:
    def find() -> list[dict[str, Any]]:
        agents = agents_of(exchange.identify()).filter(enabled=True)
        if handle:
            agents = agents.filter(handles=handle.replace("\0", " "))
        return [
            {
                "id": agent_id,
                "object": "model",
                "created": int(created_at.timestamp()),
                "owned_by": "retinue",
                "name": name,
            }
            for agent_id, name, created_at in agents.values_list("id", "name", "created_at")
        ]

    models = await database.read(find)
    if handle and not models:
        raise no_such_agent(handle)
    await exchange.answer(200, models[0] if handle else {"object": "list", "data": models})


async def chat_completions(exchange: Exchange) -> None:
    request = parse(await exchange.json(), ChatRequest)
    asked, images = request.asked()
    for number, image in enumerate(images, 1):
        actor, user = await database.read(exchange.identify), request.user or ""
        upload = await database.read(permit_upload, actor, request.model, f"Image {number}", end_user_id=user)
        asked.attachments.append(await store_upload(upload, image))
    receipt = await start_with_message(
        exchange.identify, request.model, asked, channel=CHANNEL, end_user_id=request.user or ""
    )
    envelope = {"id": f"chatcmpl-{receipt.conversation_id}", "created": int(time.time()), "model": request.model}

    def hang_up() -> None:  # the only way in which this protocol can say stop
        hub.announce(Cancel(receipt.conversation_id, answered_turn=0))
        feed.end()

    with receipt.reply() as feed, exchange.on_disconnect(hang_up):
        if request.stream:
            with_usage = bool(request.stream_options and request.stream_options.include_usage)
            await _stream(feed, exchange, {**envelope, "object": "chat.completion.chunk"}, with_usage)
            return
        async for frames in feed:
            if frames and (done := frames[-1])["type"] == "done":
                message = {"role": "assistant", "content": done["text"], "refusal": None}
                choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(done)}
                await exchange.answer(
                    200, {**envelope, "object": "chat.completion", "choices": [choice], "usage": _usage(done)}
                )


async def _stream(feed: Feed, exchange: Exchange, envelope: dict[str, Any], with_usage: bool) -> None:
    """The headers wait for the first words, so that a turn that fails before them gets a true status."""

    def chunk(delta: dict[str, str], finish_reason: str | None = None) -> dict[str, Any]:
        return {**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    sent = text = ""
    async for frames in feed:
        done = frames[-1] if frames and frames[-1]["type"] == "done" else None
        finish_reason = _finish_reason(done) if done else None
        for frame in frames:
            if frame["type"] in ("delta", "reset"):
                text = text + frame["text"] if frame["type"] == "delta" else ""
        if not text.startswith(sent) and (done or not sent.startswith(text)):
            raise NoAnswer({"code": "reply_interrupted", "notice": "The reply was interrupted. Ask again."})
        chunks: list[Any] = []
        if len(text) > len(sent):
            chunks.append(chunk({"content": text[len(sent) :]} if sent else {"role": "assistant", "content": text}))
            sent = text
        if done:
            usage = [{**envelope, "choices": [], "usage": _usage(done)}] if with_usage else []
            chunks += [chunk({}, finish_reason), *usage, _END_OF_STREAM]
        if chunks or not frames:
            await exchange.stream(chunks, last=done is not None)


def _finish_reason(done: Frame) -> str:
    if done["status"] in ("failed", "cancelled", "blocked"):
        raise NoAnswer(done)
    return "length" if done.get("truncated") else "stop"


def _usage(done: Frame) -> dict[str, int]:
    prompt, completion = done.get("input_tokens", 0), done.get("output_tokens", 0)
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
