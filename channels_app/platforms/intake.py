"""Takes one stored platform message to its turn, or to the reason why it gets none."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

import msgspec
from django.utils import timezone

from agents.errors import Refusal, TooMany, Unavailable
from agents.parsing import parse
from agents.process import database
from agents.process.queue import MAX_CRASHES, Job
from agents.process.rate_limits import within
from channels_app.platforms import notices
from channels_app.platforms.adapter import Adapter, Incoming, PlatformError
from channels_app.platforms.commands import command_in
from channels_app.platforms.files import Taken, take_files
from channels_app.platforms.links import adapter_for, describe, note_error
from channels_app.platforms.models import Inbound, Thread
from channels_app.platforms.outbox import MAX_FAILURES, pause_after, queue_delivery
from channels_app.platforms.routing import Route, find_route, learn_sender
from sessions_app.admission import NewMessage, Receipt, admit, submit
from sessions_app.conversations import start_conversation
from sessions_app.disclosures import log_disclosure
from sessions_app.events import Asked

MAX_BOT_STREAK = 5  # bots' messages in a row in one conversation
MAX_BOT_MESSAGES_AN_HOUR = 60  # in one chat, since each could open a new thread
MAX_CALLERS = 50
EARLIER_BYTES = 24_000
PARTICIPANTS_LIFETIME = timedelta(minutes=1)


async def take_in(job: Job) -> None:
    row, route = await database.read(_load, job)
    if row is None:
        return
    if isinstance(route, str):
        await database.write(job.finish, outcome=route, message=None)
    elif job.crashes >= MAX_CRASHES:
        await database.write(_fail, job, row, f"The process handling it died {MAX_CRASHES} times.")
    else:
        try:
            await _answer(job, row, route)
        except PlatformError as error:
            await database.write(_try_later, job, row, error)
        except (TooMany, Unavailable):  # the conversation's line is full, or this process is shutting down
            await database.write(job.retry, 1)
        except Refusal as refusal:
            await database.write(_turn_away, job, route, refusal.code, notices.for_refusal(refusal))


def _load(job: Job) -> tuple[Inbound | None, Route | str]:
    row = Inbound.objects.select_related("connection").filter(pk=job.id, message__isnull=False).first()
    return row, find_route(row.connection, msgspec.convert(row.message, Incoming)) if row else ""


async def _answer(job: Job, row: Inbound, route: Route) -> None:
    adapter = await adapter_for(route.connection)
    if route.sender is None:
        await database.write(learn_sender, route, await adapter.describe(route.message))
    if command := command_in(route):
        await database.write(lambda: _turn_away(job, route, "command", command(), always=True))
    elif route.verdict != "allowed":
        await database.write(lambda: _turn_away(job, route, route.verdict, notices.for_stranger(route)))
    elif route.message.from_bot and await database.write(_is_bot_loop, route):
        await database.write(job.finish, outcome="bot_loop", message=None)
    else:
        files = await take_files(job, row, route, adapter)
        problems = "\n".join(file.problem for file in files if file.problem)
        if files and not route.message.text.strip() and all(file.problem for file in files):
            await database.write(_turn_away, job, route, "unusable_files", problems, always=True)
        else:
            asked = await _compose(route, adapter, files)
            await submit(partial(_admit, job, route, asked, problems, await _participants(route, adapter)))


def _is_bot_loop(route: Route) -> bool:
    if route.thread and route.thread.bot_streak >= MAX_BOT_STREAK:
        return True
    chat = f"bots {route.connection.pk} {route.message.place.chat}"
    return not within(chat, limit=MAX_BOT_MESSAGES_AN_HOUR, seconds=3600)


async def _compose(route: Route, adapter: Adapter, files: list[Taken]) -> Asked:
    message = route.message
    context: dict[str, object] = {}
    if not message.place.direct:
        context["speaker"] = str(route.sender)
        earlier = await adapter.earlier(message, after=route.thread.last_message if route.thread else "")
        while len(msgspec.json.encode(earlier)) > EARLIER_BYTES:
            del earlier[1 if len(earlier) > 1 else 0]  # the thread's first message says what it is about
        if earlier:
            context["earlier_messages"] = msgspec.to_builtins(earlier)
    if problems := [file.problem for file in files if file.problem]:
        context["told_about_unread_files"] = problems
    typed = (await adapter.with_names(message.text)).strip()
    attachments = [file.attachment_id for file in files if file.attachment_id]
    text = "\n\n".join(filter(None, [typed, *(file.transcript for file in files)]))
    text = text if text or attachments else "Hello"  # a mention and nothing else
    asked = parse({"text": text, "task_input": context or None, "attachments": attachments}, NewMessage).asked()
    asked.delivery = "retractable" if adapter.shows_drafts(message.place) else "whole"
    return asked


async def _participants(route: Route, adapter: Adapter) -> dict[str, object]:
    """The changes to the thread's row, if it is time to ask."""
    message, now = route.message, timezone.now()
    if route.thread and route.thread.participants_at and now - route.thread.participants_at < PARTICIPANTS_LIFETIME:
        return {}
    participants = [message.sender] if message.place.direct else None
    if not message.place.direct:
        with suppress(PlatformError):
            participants = await adapter.participants(message.place)
    return {"participants": participants, "participants_at": now}


def _admit(job: Job, route: Route, asked: Asked, notice: str, thread_changes: dict[str, object]) -> Receipt:
    """One transaction ends the inbox row, stores the message and opens its delivery, so each happens once."""
    job.finish(outcome="admitted", message=None)
    message, asker, thread = route.message, route.asker, route.thread
    kept = thread and thread.conversation.participant == asker.participant
    if not (thread and kept and Thread.objects.filter(pk=thread.pk, current=True).exists()):
        thread = _start_thread(route)
    receipt = admit(lambda: asker, asker, thread.pk, asked)
    Thread.objects.filter(pk=thread.pk).update(
        callers=[*(caller for caller in thread.callers if caller != message.sender), message.sender][-MAX_CALLERS:],
        last_message=message.id,
        bot_streak=thread.bot_streak + 1 if message.from_bot else 0,
        **thread_changes,
    )
    if notice:
        queue_delivery(route.connection.pk, asker.agent_id, message.place, conversation_id=thread.pk, text=notice)
    queue_delivery(route.connection.pk, asker.agent_id, message.place, conversation_id=thread.pk, turn=receipt.turn)
    return receipt


def _start_thread(route: Route) -> Thread:
    Thread.objects.filter(lane=route.lane, current=True).update(current=False)
    started = start_conversation(route.rule.agent_id, actor=route.asker, channel=route.connection.platform)
    place = msgspec.to_builtins(route.message.place)
    thread = Thread.objects.create(
        conversation_id=started.id, connection=route.connection, lane=route.lane, place=place
    )
    if started.disclosure.text:
        log_disclosure(started.id, "presented")  # which puts it in the outbox, ahead of the first reply
    return thread


def _turn_away(job: Job, route: Route, outcome: str, notice: str, *, always: bool = False) -> None:
    job.finish(outcome=outcome, message=None)
    limit, seconds = (20, 60) if always else (1, 600)
    told = f"notice {route.connection.pk} {route.message.sender} {notice}"
    if notice and not route.message.from_bot and within(told, limit=limit, seconds=seconds):
        queue_delivery(route.connection.pk, route.rule.agent_id, route.message.place, text=notice)


def _try_later(job: Job, row: Inbound, error: PlatformError) -> None:
    if error.outcome == "refused" or row.failures >= MAX_FAILURES:
        _fail(job, row, describe(error))
    else:
        failures = row.failures + (error.retry_after is None)
        job.retry(pause_after(error, row.failures), failures=failures, error=describe(error))


def _fail(job: Job, row: Inbound, cause: str) -> None:
    """The message is kept, so that an operator can have it tried again."""
    job.finish(outcome="failed", error=cause)
    note_error(row.connection_id, cause)
