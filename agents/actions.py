"""Every write to an agent."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction

from agents.audit import record
from agents.document import behaviour_in, clean_document, document_of, get_version, settings_in
from agents.errors import Conflict, Invalid
from agents.extensions import Reference, extensions, sections
from agents.handles import free_handle, require_free
from agents.models import Agent, AgentVersion, ApiToken, Deployment, Handle, Role
from agents.patches import Json, changed_paths, merge, overlapping_paths
from agents.people.access import Actor, announce_access_change, lock_agent, require_owner, require_role
from agents.people.operators import find_operator
from agents.providers.profiles import check_profiles

_COLUMNS = ("name", "enabled", "description", "avatar_url", "min_replicas", "max_replicas")


def create_agent(data: Any, *, actor: Actor) -> Agent:
    actor.require("create_agents")
    _inspect(dict, data)
    return _create(data, actor)


def _inspect(current: Callable[[], Json], changes: Any) -> None:
    for section in sections():
        if section.inspect and isinstance(changes, dict) and section.name in changes:
            before = current()
            after = clean_document(merge(before, changes))
            if after[section.name] != before.get(section.name):
                section.inspect(section.read(after))


@transaction.atomic
def _create(data: Any, actor: Actor) -> Agent:
    Deployment.lock()
    document = clean_document(merge({}, data))
    agent = Agent(id=document["id"] or free_handle(document["name"]))
    agent.slug = document["slug"] or agent.id
    agent.owner = find_operator(document["owner"] or actor.email, "owner")
    require_free(agent.id, "id")
    require_free(agent.slug, "slug")
    _save(agent, {}, document, actor=actor)
    record(actor, "agent.created", agent.id, agent_id=agent.id)
    return agent


def update_agent(
    agent: Agent,
    changes: Any,
    *,
    actor: Actor,
    seen: Json | None = None,
    if_revision: int | None = None,
    if_version: int | None = None,
    if_updated_at: datetime | None = None,
) -> Agent:
    """Applies a partial document.

    `seen` is the document that the editor started from: the change is refused if someone else has since changed one
    of the same fields. `if_revision` and `if_updated_at` refuse it after any change at all, and `if_version` after a
    change of behaviour.
    """
    require_role(agent, Role.EDITOR, actor=actor)
    _inspect(lambda: document_of(agent), changes)
    with transaction.atomic():
        agent = _lock_for_editing(agent, actor, if_revision)
        # JavaScript keeps only a time's milliseconds.
        changed_since = if_updated_at is not None and agent.updated_at - if_updated_at >= timedelta(milliseconds=1)
        if changed_since or if_version not in (None, agent.version):
            raise _stale_read()
        before = document_of(agent)
        after = clean_document(merge(before, changes))
        if seen is not None:
            _refuse_overwrite(agent, ours=changed_paths(before, after), theirs=changed_paths(seen, before))
        return _apply(agent, before, after, actor=actor)


@transaction.atomic
def restore_version(agent: Agent, number: int, *, actor: Actor, if_revision: int | None = None) -> Agent:
    """Publishes an earlier version's behaviour as the newest."""
    agent = _lock_for_editing(agent, actor, if_revision)
    after = document_of(agent, get_version(agent, number))
    return _apply(agent, document_of(agent), after, actor=actor, restored_from=number)


def start_agent(agent: Agent, *, actor: Actor, if_revision: int | None = None) -> Agent:
    return update_agent(agent, {"enabled": True}, actor=actor, if_revision=if_revision)


def stop_agent(agent: Agent, *, actor: Actor, if_revision: int | None = None) -> Agent:
    return update_agent(agent, {"enabled": False}, actor=actor, if_revision=if_revision)


def references_to(agent: Agent) -> list[Reference]:
    tokens = ApiToken.objects.filter(revoked_at=None, chat_agents__isnull=False)
    own = [Reference("token", token.name) for token in tokens if agent.id in (token.chat_agents or ())]
    return own + [reference for extension in extensions for reference in extension.references(agent)]


@transaction.atomic
def delete_agent(agent: Agent, *, actor: Actor, if_revision: int | None = None) -> None:
    agent = _lock_for_editing(agent, actor, if_revision)
    require_owner(agent, actor=actor)
    if agent.enabled:
        raise Conflict(f"Stop {agent.name} before you delete it.", code="agent_enabled")
    if references := references_to(agent):
        names = ", ".join(f"{reference.kind} {reference.name!r}" for reference in references)
        listed = [{"kind": reference.kind, "name": reference.name} for reference in references]
        raise Conflict(f"{agent.name} is still used by {names}.", code="agent_referenced", references=listed)
    for extension in extensions:
        extension.erase(agent)
    record(actor, "agent.deleted", agent.id, agent_id=agent.id)
    agent.delete()


def _lock_for_editing(agent: Agent, actor: Actor, if_revision: int | None) -> Agent:
    locked = lock_agent(agent)
    require_role(locked, Role.EDITOR, actor=actor)
    if if_revision not in (None, locked.revision):
        raise _stale_read()
    return locked


def _stale_read() -> Conflict:
    return Conflict("The agent changed after you read it. Read it again.", code="edit_conflict")


def _refuse_overwrite(agent: Agent, *, ours: list[str], theirs: list[str]) -> None:
    if paths := overlapping_paths(ours, theirs):
        raise Conflict(
            f"Someone else changed {', '.join(paths)} of {agent.name} while you were editing.",
            code="edit_conflict",
            fields=dict.fromkeys(paths, "Someone else changed this while you were editing."),
        )


def _apply(agent: Agent, before: Json, after: Json, *, actor: Actor, restored_from: int | None = None) -> Agent:
    after["slug"], after["owner"] = after["slug"] or agent.id, after["owner"].strip().lower()
    changed = changed_paths(before, after)
    if not changed:
        return agent
    if "id" in changed:
        raise Invalid.field("id", "An id never changes. Rename the slug instead.")
    if "slug" in changed:
        require_free(after["slug"], "slug", for_agent=agent)
        agent.slug = after["slug"]
    if "owner" in changed:
        require_owner(agent, actor=actor)  # an owner reads every transcript
        announce_access_change(agent.owner_id)
        agent.owner = find_operator(after["owner"], "owner")
    _save(agent, before, after, actor=actor, restored_from=restored_from)
    action = "agent.restored" if restored_from else "agent.updated"
    if changed == ["enabled"]:
        action = "agent.started" if agent.enabled else "agent.stopped"
    record(actor, action, agent.id, agent_id=agent.id, changed=changed, version=agent.version)
    return agent


def _save(agent: Agent, before: Json, after: Json, *, actor: Actor, restored_from: int | None = None) -> None:
    behaviour = behaviour_in(after)
    changed = changed_paths(behaviour_in(before), behaviour)
    for extension in extensions:
        extension.validate(after)
    if changed:
        check_profiles(after["models"], "models")
        for extension in extensions:
            extension.before_publish(agent, behaviour)
        agent.version += 1
    for column in _COLUMNS:
        setattr(agent, column, after[column])
    if before and settings_in(before) != settings_in(after):
        announce_access_change(agent_id=agent.id)
    agent.settings = settings_in(after)
    agent.revision += 1
    agent.save()
    Handle.objects.bulk_create([Handle(name, agent.id) for name in {agent.id, agent.slug}], ignore_conflicts=True)
    if changed:
        AgentVersion.objects.create(
            agent=agent,
            number=agent.version,
            behaviour=behaviour,
            changed=changed if before else [],
            restored_from=restored_from,
            author=actor.email,
            via=actor.via,
        )
