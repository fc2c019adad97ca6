"""The `retinue` command, with a few more tools registered for tests to call."""

import asyncio
from pathlib import Path

from msgspec import Struct

from config.cli import main
from sessions_app.tools.registry import tool


class Refund(Struct):
    journal: str  # a file that gets a line for each refund
    wait_for: str = ""  # a file that must exist before the tool returns


@tool(changes_state=True)
async def refund(arguments: Refund, context):
    """Refund the order."""
    await asyncio.to_thread(_append, arguments.journal, "refunded\n")
    while arguments.wait_for and not await asyncio.to_thread(Path(arguments.wait_for).exists):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    return "Refunded 20 EUR."


def _append(path, line):
    with open(path, "a") as file:
        file.write(line)


class WhoAmI(Struct):
    pass


@tool(changes_state=False)
async def who_am_i(arguments: WhoAmI, context):
    """Say who is asking."""
    await asyncio.sleep(0.05)
    return f"{context.end_user_id} {context.variables}"


if __name__ == "__main__":
    main()
