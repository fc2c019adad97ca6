"""A run's two steps. Each is one transaction, so after any crash it has happened once or not at all.

A Celery task stores the run's message, for any serving process to answer. The transaction that stores the answer
also puts it in the outbox.
"""

import logging
from typing import Any

from django.db import InterfaceError, OperationalError, transaction

from agents.errors import Conflict, Refusal
from agents.people.access import EndUser
from agents.providers.client import Model
from agents.providers.estimates import BYTES_PER_TOKEN, estimate_text
from channels_app.automations.definitions import obstacle_to
from channels_app.automations.models import AutomationRun as Run
from channels_app.automations.runs import switched_off
from channels_app.platforms.adapter import Place
from channels_app.platforms.outbox import queue_delivery
from governance.injection.scan import strip
from sessions_app.conversations import start_conversation
from sessions_app.events import Asked, Done
from sessions_app.models import Conversation
from sessions_app.reading import read_log
from sessions_app.turn.leases import offer_message
from sessions_app.turn.setup import Setup
from sessions_app.turn.store import lock_head

logger = logging.getLogger(__name__)

CHANNEL = "automation"
FILLED_SHARE = 0.7  # of the model's room for input: URLs and ids take more tokens than the estimate gives them
MIN_PAYLOAD_TOKENS = 100
CUT_MARKER = "\n[The payload was cut here, because it is too long for the model.]"
_CAUSES = {"guardrail": "The text broke one of the agent's rules, and so did its rewrites."}


def start_queued_runs() -> None:
    for run_id in list(Run.objects.filter(state=Run.State.QUEUED).order_by("id").values_list("id", flat=True)):
        try:
            _start(run_id)
        except (OperationalError, InterfaceError):
            raise
        except Refusal as refusal:
            _fail(refusal, pk=run_id, state=Run.State.QUEUED)
        except Exception:
            logger.exception("Automation run %s could not be started", run_id)
            broke = Refusal("Retinue broke while starting it. The server's log has more.", code="internal_error")
            _fail(broke, pk=run_id, state=Run.State.QUEUED)


def _fail(cause: Refusal, **which: Any) -> None:
    Run.objects.filter(**which).update(state=Run.State.FAILED, code=cause.code, error=cause.message)


@transaction.atomic
def _start(run_id: int) -> None:
    run = Run.objects.select_for_update(skip_locked=True).filter(pk=run_id, state=Run.State.QUEUED).first()
    if run is None:
        return
    if obstacle := _obstacle_to_posting(run):
        raise obstacle
    revision = run.revision
    sender = EndUser(revision.agent_id, "chat", f"automation {run.automation_id}", CHANNEL)
    head = lock_head(start_conversation(revision.agent_id, actor=sender, channel=CHANNEL).id)
    assert head
    instructions = strip(revision.instructions).strip()
    payload = _fit(run.payload, head.setup(), instructions)
    offer_message(head, Asked(payload, instructions=instructions, delivery="whole"))
    Conversation.objects.filter(pk=head.id).update(title=f"{revision.name[:70]}, {run.trigger} {run.pk}")
    run.state, run.conversation_id, run.payload_cut = Run.State.GENERATING, head.id, payload != run.payload
    run.save(update_fields=["state", "conversation_id", "payload_cut"])


def _obstacle_to_posting(run: Run) -> Refusal | None:
    if run.trigger == Run.Trigger.PREVIEW:
        return None
    return obstacle_to(run.revision) if run.automation.enabled else switched_off()


def _fit(payload: str, setup: Setup, instructions: str) -> str:
    model = setup.models["primary"]
    if not isinstance(model, Model):
        raise Conflict(model, code="model_not_configured")
    room = int(FILLED_SHARE * model.input_room) - estimate_text(setup.prompt.system(visual=True) + instructions)
    if estimate_text(payload) <= room:
        return payload
    if room < MIN_PAYLOAD_TOKENS:
        raise Conflict("The documents and instructions leave the model no room for a payload.", code="context_overflow")
    return payload.encode()[: room * BYTES_PER_TOKEN].decode(errors="ignore") + CUT_MARKER


def finish_run(conversation_id: str, **signal: Any) -> None:
    runs = Run.objects.select_for_update().defer("payload")
    run = runs.filter(conversation_id=conversation_id, state=Run.State.GENERATING).first()
    if run is None:
        return
    done = next(logged.entry for logged in read_log(conversation_id) if isinstance(logged.entry, Done))
    if cause := _fault_in(done) or _obstacle_to_posting(run):
        _fail(cause, pk=run.pk)
        return
    run.body, run.state = done.text[done.closing_offset :], Run.State.PREVIEWED
    if run.trigger != Run.Trigger.PREVIEW:
        revision = run.revision
        assert revision.connection_id
        run.post = queue_delivery(revision.connection_id, revision.agent_id, Place(revision.channel), text=run.body)
        run.state = Run.State.POSTING
    run.save(update_fields=["body", "state", "post"])


def _fault_in(done: Done) -> Refusal | None:
    if done.status != "completed":
        cause = done.text if done.status == "blocked" else done.error or _CAUSES.get(done.code)
        return Refusal(cause or f"Its turn ended as {done.status}.", code=done.code or done.status)
    if done.truncated:
        return Refusal("The model reached its output limit before the text was whole.", code="truncated")
    if not done.text[done.closing_offset :].strip():
        return Refusal("The model wrote nothing.", code="empty_reply")
    return None
