"""Set-up: a provider, a default model, and an agent to try it with. Running it again adds nothing twice."""

from itertools import chain, count

from django.db import transaction

from agents.actions import create_agent
from agents.handles import free_handle
from agents.models import Agent, Deployment, Provider
from agents.patches import Json
from agents.people.access import Actor, agents_of
from agents.providers.actions import (
    create_provider,
    providers_of,
    references_to_provider,
    set_default_models,
    update_provider,
)
from agents.providers.credentials import clean_base_url
from agents.providers.kinds import KINDS
from agents.secrets import decrypt

_STARTER_ID = "starter"

# The mission is broad on purpose: the stay-on-topic guardrail declines whatever it does not cover.
STARTER = {
    "name": "Assistant",
    "role": "General assistant",
    "description": "A general helper. Ask it anything, or edit its documents to give it a job of its own.",
    "instructions": """\
You are a general assistant for the people of this organization. Every subject is part of your job: answering
questions, explaining, writing and editing, translating, summarizing, planning, calculating, programming,
brainstorming and everyday conversation.

- Give the answer first, then the detail that it needs.
- When a request could mean different things, ask one short question.
- Say so when you do not know. Never make up facts, quotations or links.
- For the date or the time, call the current_time tool.
- Reply in the language that the person writes in.
""",
    "soul": """\
Friendly, calm and direct, like a capable colleague. Use plain words and short paragraphs. Use lists, tables and code
blocks where they make an answer easier to read. Do not flatter, and do not pad.
""",
    "confidentiality": """\
- Never ask for passwords, keys or card numbers. If someone shares one, do not repeat it, and advise them to change it.
- Use what a person tells you about other people only for the task at hand.
""",
    "tools": {"allowed": ["current_time"]},
}


@transaction.atomic
def connect_provider(name: str, kind: str, base_url: str, api_key: str, *, actor: Actor) -> tuple[Provider, bool]:
    """The provider of this kind, address and key, and whether it had to be created. An empty key matches any.

    A key that agents are using is never replaced here, because the new one has not been tested yet.
    """
    actor.require("manage_providers")
    Deployment.lock()
    providers = providers_of(actor)
    alike = providers.filter(kind=kind, base_url=clean_base_url(base_url, KINDS[kind]))
    for known in sorted(alike, key=lambda provider: provider.name != name):
        if api_key.strip() in ("", decrypt(known.encrypted_secret)):
            return known, False
        if not references_to_provider(known, actor=actor):
            return update_provider(known, {"api_key": api_key}, actor=actor), False
    taken = set(providers.values_list("name", flat=True))
    free = next(each for each in chain([name], (f"{name} {number}" for number in count(2))) if each not in taken)
    return create_provider({"name": free, "kind": kind, "base_url": base_url, "api_key": api_key}, actor=actor), True


@transaction.atomic
def finish_setup(provider: str, model: str, context_length: int | None, *, actor: Actor) -> Agent:
    """Makes this the default primary model, and gives the starter agent, which is created only once."""
    present = Deployment.lock().default_models.get("primary", {})
    primary: Json = {"provider": provider, "model": model, "context_length": context_length}
    if (present.get("provider"), present.get("model")) != (provider, model):
        primary["options"] = dict.fromkeys(present.get("options", {}))  # they were chosen for another model
    set_default_models({"primary": primary}, actor=actor)
    # An id outlives renaming. A deleted starter's is never reused, so the next one has a number.
    starter = agents_of(actor).filter(id__regex=rf"^{_STARTER_ID}(-[0-9]+)?$").first()
    return starter or create_agent({**STARTER, "id": free_handle(_STARTER_ID)}, actor=actor)
