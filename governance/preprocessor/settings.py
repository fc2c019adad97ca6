"""The `preprocessor` section of an agent: a script that runs before its turns."""

from typing import Literal

from agents.errors import Invalid
from agents.extensions import Section
from agents.models import Agent
from agents.patches import Json
from agents.process.loop import wait_for
from governance.scripts.settings import Script

SYNTAX_CHECK_SECONDS = 3.0


class Preprocessor(Script, kw_only=True):
    mode: Literal["always", "once"] = "always"


PREPROCESSOR: Section[Preprocessor | None] = Section("preprocessor", Preprocessor | None, lambda: None)


def refuse_syntax_errors(agent: Agent, behaviour: Json) -> None:
    """The save's transaction is open, so a check that has no answer in time is left to the script's first run."""
    script = PREPROCESSOR.read(behaviour)
    if script is None:
        return
    if agent.version and script == PREPROCESSOR.read(agent.versions.get(number=agent.version).behaviour):
        return
    from governance.scripts.sandbox import find_syntax_error

    if error := wait_for(find_syntax_error(script, within=SYNTAX_CHECK_SECONDS)):
        problem = f"Line {error.line}: {error.message}" if error.line else error.message
        raise Invalid(f"preprocessor.source: {problem}", fields={"preprocessor.source": problem}, line=error.line)
