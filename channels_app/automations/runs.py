"""Starting runs, and reading their history."""

from datetime import timedelta
from typing import Annotated, Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from msgspec import Meta

from agents.audit import record
from agents.errors import Conflict, Invalid, NotFound, TooLarge
from agents.models import Role
from agents.parsing import Input, check_storable, parse
from agents.patches import Json
from agents.people.access import Actor, agents_of
from agents.process.rate_limits import Rate, take_all
from agents.process.wake import wake
from channels_app.automations.definitions import get_automation
from channels_app.automations.filters import Filters, find_mismatch
from channels_app.automations.models import Automation
from channels_app.automations.models import AutomationRun as Run
from channels_app.platforms.models import Delivery
from sessions_app.turn.runner import runner

MAX_PAYLOAD_BYTES = 1_000_000
MAX_RUNS_A_MINUTE = 120
KEPT = timedelta(days=30)
UNFINISHED = (Run.State.QUEUED, Run.State.GENERATING, Run.State.POSTING)

_STATES_OF_POSTS: dict[str, str] = {
    Delivery.State.PENDING: Run.State.POSTING,
    Delivery.State.SENT: Run.State.POSTED,
    Delivery.State.FAILED: Run.State.FAILED,
    Delivery.State.UNKNOWN: Run.State.UNKNOWN,
}


class Sample(Input):
    payload: dict[str, Any]
    event: Annotated[str, Meta(max_length=100)] = ""


def too_large() -> TooLarge:
    return TooLarge(f"The payload must be at most {MAX_PAYLOAD_BYTES:,} bytes.")


def switched_off() -> Conflict:
    return Conflict("This automation is switched off.", code="automation_disabled")


def start_run(automation_id: int, payload: Any, trigger: str, *, event: str, **columns: Any) -> tuple[Run, bool]:
    """Call it inside a transaction. Gives the run, and whether it is an earlier one with the same `delivery_id`."""
    if not isinstance(payload, dict):
        raise Invalid("The payload must be one JSON object.", code="invalid_payload")
    check_storable(payload, "payload")
    automation = Automation.objects.select_for_update().filter(pk=automation_id).first()
    if automation is None:
        raise NotFound("There is no such automation.")
    repeats = automation.runs.exclude(delivery_id="").filter(delivery_id=columns.get("delivery_id", ""))
    if earlier := repeats.defer("payload").first():
        return earlier, True
    previewing = trigger == Run.Trigger.PREVIEW
    if not (automation.enabled or previewing):
        raise switched_off()
    revision = automation.current()
    mismatch = find_mismatch(msgspec.convert(revision.filters, Filters), event, payload)
    # Counted apart, or a burst of unwanted events would shut out a wanted one, which GitHub does not send again.
    problem = f"An automation takes at most {MAX_RUNS_A_MINUTE} deliveries a minute."
    take_all(Rate(f"automation {automation.pk} {trigger} {bool(mismatch)}", MAX_RUNS_A_MINUTE, 60, problem))
    run = automation.runs.create(
        revision=revision,
        trigger=trigger,
        event=event,
        payload=msgspec.json.encode(payload).decode(),
        mismatch=mismatch,
        state=Run.State.FILTERED if mismatch and not previewing else Run.State.QUEUED,
        **columns,
    )
    if run.state == Run.State.QUEUED:
        transaction.on_commit(_wake, robust=True)
    return run, False


def _wake() -> None:
    wake("channels_app.tasks.run_automations")
    runner.expect_offer()


@transaction.atomic
def rerun(automation_id: int, run_id: int, *, actor: Actor) -> Run:
    """The same payload, on the current revision and through its filters."""
    automation = get_automation(automation_id, actor=actor)
    earlier = get_run(automation, run_id, actor=actor)
    if earlier.trigger == Run.Trigger.PREVIEW:
        raise Conflict("A preview posts nothing, so it cannot be run again.", code="is_preview")
    if outcome_of(earlier)["state"] in UNFINISHED:
        raise Conflict("This run has not ended yet.", code="run_unfinished")
    if not earlier.payload:
        raise Conflict("This run's payload was erased with its conversation.", code="conversation_erased")
    payload, origin = msgspec.json.decode(earlier.payload), {"rerun_of": earlier.pk, "started_by_id": actor.person_id}
    run, _ = start_run(automation.pk, payload, Run.Trigger.RERUN, event=earlier.event, **origin)
    record(actor, "automation.rerun", automation.name, agent_id=automation.agent_id, run=run.pk, of=earlier.pk)
    return run


@transaction.atomic
def preview(automation_id: int, data: Any, *, actor: Actor) -> Run:
    """Generates a body whether or not the filters match, and posts nothing."""
    automation, sample = get_automation(automation_id, actor=actor), parse(data, Sample)
    if len(msgspec.json.encode(sample.payload)) > MAX_PAYLOAD_BYTES:
        raise too_large()
    trigger = Run.Trigger.PREVIEW
    run, _ = start_run(automation.pk, sample.payload, trigger, event=sample.event, started_by_id=actor.person_id)
    record(actor, "automation.previewed", automation.name, agent_id=automation.agent_id, run=run.pk)
    return run


def _runs_of(automation: Automation, actor: Actor) -> QuerySet[Run]:
    runs = automation.runs.filter(revision__agent__in=agents_of(actor, Role.EDITOR))
    return runs.select_related("revision", "post", "started_by").defer("payload", "body", "revision__instructions")


def history_of(automation: Automation, *, actor: Actor) -> QuerySet[Run]:
    return _runs_of(automation, actor).exclude(trigger=Run.Trigger.PREVIEW)


def get_run(automation: Automation, run_id: int, *, actor: Actor) -> Run:
    run = _runs_of(automation, actor).filter(pk=run_id).first()
    if run is None:
        raise NotFound("There is no such run.")
    return run


def outcome_of(run: Run) -> dict[str, str]:
    if run.state != Run.State.POSTING:
        return {"state": run.state, "code": run.code, "error": run.error}
    if run.post is None:
        return {"state": Run.State.UNKNOWN, "code": "post_removed", "error": "The record of its post was deleted."}
    state = _STATES_OF_POSTS[run.post.state]
    undelivered = state in (Run.State.FAILED, Run.State.UNKNOWN)
    return {"state": state, "code": "not_delivered" if undelivered else "", "error": run.post.error}


def run_json(run: Run) -> Json:
    own = ("id", "trigger", "rerun_of", "event", "delivery_id", "mismatch", "payload_cut", "post_id", "created_at")
    return {
        **{field: getattr(run, field) for field in own},
        **outcome_of(run),
        "revision": run.revision.number,
        "matches": not run.mismatch,
        "started_by": run.started_by.email if run.started_by else None,
        "conversation_id": run.conversation_id or None,
    }


def contents_of(run: Run, *, actor: Actor) -> Json:
    """For transcript readers, and for whoever made a preview."""
    own_preview = run.trigger == Run.Trigger.PREVIEW and run.started_by_id == actor.person_id
    if own_preview or agents_of(actor, Role.TRANSCRIPT_READER).filter(pk=run.revision.agent_id).exists():
        return {"payload": msgspec.json.decode(run.payload) if run.payload else None, "body": run.body}
    return {"payload": None, "body": None}


def erase_contents(conversation_ids: list[str], **signal: Any) -> None:
    """The run stays, so that a repeat of its delivery is still recognized."""
    runs = Run.objects.filter(conversation_id__in=conversation_ids)
    for run in runs.defer("payload", "body"):
        outcome = outcome_of(run)
        if outcome["state"] in UNFINISHED:
            outcome = {
                "state": Run.State.FAILED,
                "code": "conversation_erased",
                "error": "Its conversation was erased.",
            }
        Run.objects.filter(pk=run.pk).update(payload="", body="", conversation_id="", **outcome)
        if run.post:
            run.post.delete()


def clear_old_runs() -> None:
    # The outbox forgets what it has sent sooner than a run does.
    Run.objects.filter(state=Run.State.POSTING, post__state=Delivery.State.SENT).update(state=Run.State.POSTED)
    Run.objects.filter(created_at__lt=timezone.now() - KEPT).delete()
