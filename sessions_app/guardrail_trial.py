"""Tries a message or a reply against guardrails that need not be saved."""

import asyncio
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from django.db import transaction
from msgspec import Meta

from agents.document import behaviour_in, document_of
from agents.errors import Invalid
from agents.models import Agent, Role
from agents.parsing import Input, parse
from agents.patches import merge
from agents.people.access import Actor, lock_agent, require_role
from agents.process.loop import wait_for
from agents.providers.calls import call_model
from agents.providers.client import Model
from agents.providers.ledger import Ledger
from governance.guardrails.judge import Judge, JudgeFailed
from governance.guardrails.settings import Guardrails
from sessions_app.admission import MAX_MESSAGE_CHARACTERS
from sessions_app.turn.setup import Setup, build_setup

MAX_SECONDS = 60


class GuardrailTrial(Input):
    text: Annotated[str, Meta(max_length=MAX_MESSAGE_CHARACTERS)]
    stage: Literal["message", "reply"] = "message"
    guardrails: Annotated[Guardrails, Meta(description="Whatever is left out is as saved.")] = msgspec.field(
        default_factory=Guardrails
    )

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise Invalid.field("text", "Must not be empty.")


class GuardrailVerdict(msgspec.Struct):
    verdict: Literal["passed", "declined", "unchecked", "failed"]
    rule: Annotated[int | None, Meta(description="The broken rule's number. 0 is stay-on-topic.")] = None
    text: Annotated[str, Meta(description="The broken rule.")] = ""
    reason: Annotated[str, Meta(description="Why nothing was checked, or why the judge failed.")] = ""


def try_guardrails(agent: Agent, data: Any, *, actor: Actor) -> GuardrailVerdict:
    """A judge that fails is a result, not a refusal."""
    require_role(agent, Role.EDITOR, actor=actor)
    saved = behaviour_in(document_of(agent))
    trial = parse(merge({"guardrails": saved["guardrails"]}, data), GuardrailTrial)
    setup = build_setup(agent, saved | {"guardrails": msgspec.to_builtins(trial.guardrails)})
    if trial.stage not in setup.judges:
        return GuardrailVerdict("unchecked", reason=_why_unchecked(trial.stage, setup))
    if isinstance(model := setup.models["light"], str):
        return GuardrailVerdict("failed", reason=model)
    ledger = Ledger(agent.id)
    verdict = wait_for(_ask(setup.judges[trial.stage], trial.text, model, ledger))
    with transaction.atomic():
        lock_agent(agent)  # it may have been deleted meanwhile
        ledger.store()
    return verdict


async def _ask(judge: Judge, text: str, model: Model, ledger: Ledger) -> GuardrailVerdict:
    try:
        async with asyncio.timeout(MAX_SECONDS):
            rule = await judge.broken_rule(text, [], model, partial(call_model, purpose="test", ledger=ledger))
    except JudgeFailed as failure:
        return GuardrailVerdict("failed", reason=str(failure))
    except TimeoutError:
        return GuardrailVerdict("failed", reason=f"{model.name} gave no verdict in {MAX_SECONDS} seconds.")
    return GuardrailVerdict("passed") if rule is None else GuardrailVerdict("declined", rule, judge.rules[rule])


def _why_unchecked(stage: str, setup: Setup) -> str:
    if stage == "reply":
        return "There are no rules, and stay-on-topic checks only messages."
    if not setup.guardrails.check_messages_first:
        return "The message check is switched off."
    if setup.guardrails.stay_on_topic:
        return "There are no rules, and the agent has no stated job to stay on."
    return "There are no rules, and stay-on-topic is switched off."
