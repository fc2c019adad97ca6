"""Composes what people are told before they talk to an agent."""

from typing import Annotated

import msgspec
from msgspec import Meta

from agents.patches import Json
from governance.transparency.settings import TRANSPARENCY, DeploymentTransparency, Level, deployment_transparency

_AI = "You are talking to an AI, not a person. It can be wrong, so check anything important."
_LOGGED = "This conversation is logged."
_REVIEW = "No person checks its replies before you see them, but authorized people can review the conversation."
_UNNAMED = "the organization that offers this service"


class Disclosure(msgspec.Struct, frozen=True):
    enabled: bool
    level: Level
    text: Annotated[str, Meta(description="Plain text. Empty when there is nothing to show.")]


def compose(level: Level, deployment: DeploymentTransparency) -> str:
    organization = (deployment.organization or _UNNAMED).removesuffix(".")
    # It comes last and as typed, because a full stop would spoil an address.
    contact = f"To reach a person: {deployment.contact}"
    if not deployment.contact:
        contact = f"To reach a person, contact {organization}."
    sentences = {
        "none": [],
        "basic": [_AI],
        "enhanced": [_AI, _LOGGED, contact],
        "full": [_AI, f"It is operated by {organization}.", _LOGGED, _REVIEW, contact],
    }
    return " ".join(sentences[level])


def disclosure_of(behaviour: Json) -> Disclosure:
    """An empty behaviour gives the deployment's own."""
    own, deployment = TRANSPARENCY.read(behaviour), deployment_transparency()
    level = own.level or deployment.default_level
    return Disclosure(own.enabled, level, compose(level, deployment) if own.enabled else "")
