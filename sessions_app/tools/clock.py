from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from django.conf import settings
from msgspec import Meta, Struct

from sessions_app.tools.registry import ToolContext, ToolError, tool


class CurrentTime(Struct):
    time_zone: Annotated[str | None, Meta(description="An IANA name such as Europe/Oslo. Omit for local time.")] = None


@tool(changes_state=False)
async def current_time(arguments: CurrentTime, context: ToolContext) -> str:
    """Get the current date and time."""
    name = arguments.time_zone or settings.TIME_ZONE
    try:
        now = datetime.now(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        raise ToolError(f"{name[:100]!r} is not a time zone. Use an IANA name such as Europe/Oslo.") from None
    return f"{now:%A}, {now.isoformat(timespec='seconds')} ({name})"
