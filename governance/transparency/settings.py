"""The `transparency` section of an agent, and the deployment's settings behind it."""

from typing import Annotated, Any, Literal

import msgspec
from django.db import transaction
from msgspec import Meta

from agents.audit import record
from agents.extensions import Section
from agents.models import Deployment
from agents.parsing import Input, parse
from agents.patches import changed_paths, merge
from agents.people.access import Actor
from governance.models import TransparencySettings

Level = Literal["none", "basic", "enhanced", "full"]


class DeploymentTransparency(Input):
    default_level: Level = "basic"
    organization: Annotated[str, Meta(max_length=200, description="Who operates the agents.")] = ""
    contact: Annotated[str, Meta(max_length=300, description="How to reach a person.")] = ""

    def __post_init__(self) -> None:
        self.organization, self.contact = (" ".join(text.split()) for text in (self.organization, self.contact))


def deployment_transparency() -> DeploymentTransparency:
    row = TransparencySettings.objects.values(*DeploymentTransparency.__struct_fields__).first()
    return msgspec.convert(row or {}, DeploymentTransparency)


@transaction.atomic
def set_deployment_transparency(changes: Any, *, actor: Actor) -> DeploymentTransparency:
    actor.require_administrator()
    deployment = Deployment.lock()
    before = msgspec.structs.asdict(deployment_transparency())
    wanted = parse(merge(before, changes), DeploymentTransparency)
    after = msgspec.structs.asdict(wanted)
    if changed := changed_paths(before, after):
        TransparencySettings(pk=1, **after).save()
        deployment.revision += 1  # every process caches the composed texts under it
        deployment.save(update_fields=["revision"])
        record(actor, "transparency.updated", "AI transparency", changed=changed)
    return wanted


class Transparency(Input):
    enabled: bool = True
    # Left out, it is the deployment's default of this moment. Null follows that default as it changes.
    level: Level | None = msgspec.field(default_factory=lambda: deployment_transparency().default_level)


TRANSPARENCY = Section("transparency", Transparency, Transparency)
