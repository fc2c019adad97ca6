"""Waits for a turn's reply, showing meanwhile what the platform can show of it."""

import asyncio
from contextlib import suppress

from agents.errors import LeaseLost, NotFound
from channels_app.platforms.adapter import PlatformError
from channels_app.platforms.posting import Posting
from sessions_app.live.feed import Feed
from sessions_app.reading import Access

FIRST_SIGN_SECONDS = 0.3  # a reply that comes sooner needs no sign of life
FIRST_DRAFT_SECONDS = 2


class _Progress:
    def __init__(self, posting: Posting) -> None:
        self._posting = posting
        self.text = self._shown = ""
        self.ended = asyncio.Event()

    async def show(self) -> None:
        """It is never cut short, since a draft may be on its way."""
        adapter, place = self._posting.adapter, self._posting.place
        pause, waited = FIRST_SIGN_SECONDS, 0.0
        while not await self._ends_within(pause):
            waited += pause
            pause = adapter.progress_seconds if waited >= FIRST_DRAFT_SECONDS else FIRST_DRAFT_SECONDS - waited
            with suppress(PlatformError):  # the reply does not depend on it
                await self._show_once(drafts=adapter.edits(place) and waited >= FIRST_DRAFT_SECONDS)

    async def _show_once(self, *, drafts: bool) -> None:
        posting, text = self._posting, self.text
        if drafts and text != self._shown and (text.strip() or posting.delivery.draft_id):
            if posting.adapter.may_show_progress(posting.place):
                await posting.show_draft(text)
                self._shown = text
        elif not posting.delivery.draft_id:
            await posting.adapter.show_activity(posting.place, text, posting.delivery.key)

    async def _ends_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.ended.wait()
        return self.ended.is_set()


async def await_reply(posting: Posting) -> str:
    delivery = posting.delivery
    access = Access("outbox", delivery.agent_id, may_write=False, for_operator=False)
    progress, reply = _Progress(posting), ""
    showing = asyncio.create_task(progress.show())
    feed = Feed(
        str(delivery.conversation_id), access, authorize=lambda: access, after=delivery.turn, only_turn=delivery.turn
    )
    try:
        with feed:
            async for frames in feed:
                for frame in frames:
                    if frame["type"] in ("delta", "reset"):
                        progress.text = progress.text + frame["text"] if frame["type"] == "delta" else ""
                    elif frame["type"] == "done":
                        reply = frame["text"] or frame.get("notice", "")
        progress.ended.set()
        await showing
    except NotFound:  # the conversation was erased, and its deliveries with it
        raise LeaseLost from None
    finally:
        showing.cancel()
    return reply
