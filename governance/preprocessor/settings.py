"""The `preprocessor` section of an agent: a script that runs before its turns."""

from typing import Literal

from agents.errors import Invalid
from agents.extensions import Section
from agents.process.loop import wait_for
from governance.scripts.settings import Script

SYNTAX_CHECK_SECONDS = 15.0


class Preprocessor(Script, kw_only=True):
    mode: Literal["always", "once"] = "always"


def _refuse_syntax_errors(script: Preprocessor | None) -> None:
    """A check that has no answer in time is left to the script's first run."""
    if script is None:
        return
    from governance.scripts.sandbox import find_syntax_error

    if error := wait_for(find_syntax_error(script, within=SYNTAX_CHECK_SECONDS)):
        problem = f"Line {error.line}: {error.message}" if error.line else error.message
        raise Invalid(f"preprocessor.source: {problem}", fields={"preprocessor.source": problem}, line=error.line)


PREPROCESSOR: Section[Preprocessor | None] = Section(
    "preprocessor", Preprocessor | None, lambda: None, inspect=_refuse_syntax_errors
)
