"""An agent's publishable key, and the secret with which a host site signs its users."""

import secrets
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents.audit import record
from agents.models import Agent, Role
from agents.people.access import Actor, announce_access_change, lock_agent, require_owner, require_role
from agents.secrets import encrypt
from channels_app.models import WebsiteKeys, new_publishable_key


def give_keys(instance: Agent, created: bool, raw: bool, **signal: Any) -> None:
    if created and not raw:
        WebsiteKeys.objects.create(agent=instance)


@transaction.atomic
def rotate_publishable_key(agent: Agent, *, actor: Actor) -> Agent:
    agent = lock_agent(agent)
    require_role(agent, Role.EDITOR, actor=actor)
    _change(agent, actor, "publishable_key.rotated", publishable_key=new_publishable_key())
    return agent


@transaction.atomic
def rotate_signing_secret(agent: Agent, *, actor: Actor) -> str:
    """Only the owner may, because whoever holds it can read any signed user's conversations."""
    require_owner(lock_agent(agent), actor=actor)
    secret = f"sig_{secrets.token_hex(32)}"
    stored = {"encrypted_signing_secret": encrypt(secret), "signing_secret_made_at": timezone.now()}
    _change(agent, actor, "signing_secret.rotated", **stored)
    return secret


@transaction.atomic
def remove_signing_secret(agent: Agent, *, actor: Actor) -> None:
    require_owner(lock_agent(agent), actor=actor)
    _change(agent, actor, "signing_secret.removed", encrypted_signing_secret="", signing_secret_made_at=None)


def _change(agent: Agent, actor: Actor, action: str, **columns: Any) -> None:
    WebsiteKeys.objects.filter(agent=agent).update(**columns)
    record(actor, action, agent.id, agent_id=agent.id)
    announce_access_change(agent_id=agent.id)
