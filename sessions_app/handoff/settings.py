"""The `handoff` section of an agent."""

from typing import Annotated

from msgspec import Meta

from agents.extensions import Section
from agents.parsing import Input


class HandoffSettings(Input):
    wait_seconds: Annotated[int, Meta(ge=1, le=7 * 86400)] = 300  # for a person, before the agent resumes


HANDOFF = Section("handoff", HandoffSettings, HandoffSettings, versioned=False)
