from typing import Annotated

from msgspec import Meta, Struct

from sessions_app.tools.registry import ToolContext, tool

MAX_REASON_CHARACTERS = 500


class PersonWanted(Exception):
    """Ends the turn, in the transaction that hands the conversation over."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class Escalate(Struct):
    reason: Annotated[str, Meta(description="What the person who takes over needs to know, in a sentence.")]


@tool(changes_state=False, needs_lasting_conversation=True)
async def escalate(arguments: Escalate, context: ToolContext) -> str:
    """Hand the conversation to a person, when the user asks for one or you cannot help."""
    raise PersonWanted(" ".join(arguments.reason.replace("\0", "").split())[:MAX_REASON_CHARACTERS])
