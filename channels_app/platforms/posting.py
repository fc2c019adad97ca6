"""The sends of one delivery. Each is marked before it is made, and one with an unclear outcome is looked up."""

import asyncio
from contextlib import suppress
from typing import Any

import msgspec

from agents.process import database
from agents.process.queue import Job
from channels_app.platforms.adapter import Adapter, Place, PlatformError
from channels_app.platforms.models import Delivery

SETTLE_SECONDS = 1  # before looking for a message whose outcome is unclear, since it may still be on its way


class Posting:
    def __init__(self, job: Job, delivery: Delivery, adapter: Adapter) -> None:
        self.job, self.delivery, self.adapter = job, delivery, adapter
        self.place = msgspec.convert(delivery.place, Place)
        self._draft: Any = None

    @property
    def progress(self) -> dict[str, Any]:
        return {field: getattr(self.delivery, field) for field in ("text", "parts_sent", "sending", "draft_id")}

    async def show_draft(self, text: str) -> None:
        """The draft becomes the reply's first part."""
        await self._settle()
        part = self.adapter.render(f"{text} …")[0]
        if not self.delivery.draft_id:
            self.delivery.draft_id = await self._send(part, "draft")
            await self._save()
        elif part != self._draft:  # it stops changing once the reply has outgrown one part
            await self.adapter.edit(self.place, self.delivery.draft_id, part)
        self._draft = part

    async def send_all(self) -> None:
        delivery = self.delivery
        await self._settle()
        parts = self.adapter.render(delivery.text) if delivery.text.strip() else []
        if delivery.draft_id and not delivery.parts_sent:
            await self._replace_draft(parts)
        for part in parts[delivery.parts_sent :]:
            await self._send(part, "part")
            delivery.parts_sent += 1

    async def _replace_draft(self, parts: list[Any]) -> None:
        try:
            if parts:
                await self.adapter.edit(self.place, self.delivery.draft_id, parts[0])
                self.delivery.parts_sent = 1
            else:
                await self.adapter.delete(self.place, self.delivery.draft_id)
        except PlatformError as error:
            if error.outcome != "refused":
                raise
            with suppress(PlatformError):  # most likely someone has deleted it already
                await self.adapter.delete(self.place, self.delivery.draft_id)
            self.delivery.draft_id = ""  # so the reply is posted anew

    async def _save(self) -> None:
        await database.write(self.job.save, **self.progress)

    @property
    def _key(self) -> str:
        drafting = self.delivery.sending == "draft"
        return f"{self.delivery.key}-{'d' if drafting else self.delivery.parts_sent}"

    async def _send(self, part: Any, kind: str) -> str:
        self.delivery.sending = kind
        await self._save()
        try:
            message_id = await self.adapter.send(self.place, part, self._key)
        except PlatformError as error:
            if error.outcome != "unclear":
                self.delivery.sending = ""
            raise
        self.delivery.sending = ""
        return message_id

    async def _settle(self) -> None:
        delivery = self.delivery
        if not delivery.sending:
            return
        await asyncio.sleep(SETTLE_SECONDS)
        found = await self.adapter.find(self.place, self._key, since=delivery.created_at)
        if found and delivery.sending == "draft":
            delivery.draft_id = found
        elif found:
            delivery.parts_sent += 1
        delivery.sending = ""
        await self._save()  # an edit may take the key off the message
