import asyncio
import hmac
import json
import time
import zlib
from contextlib import suppress
from typing import Any

from aiogram import methods
from aiogram.types import LinkPreviewOptions, ReplyParameters

from agents.errors import Invalid, Unauthenticated
from agents.patches import Json
from channels_app.platforms.adapter import (
    Acknowledgement,
    Adapter,
    Link,
    Place,
    PlatformError,
    Receiver,
    RemoteFile,
    Webhook,
)
from channels_app.telegram import markup
from channels_app.telegram.client import Client, GetRawUpdates, SendRawMessage
from channels_app.telegram.markup import Part
from channels_app.telegram.pace import Pace
from channels_app.telegram.updates import Reader, open_album

POLL_SECONDS = 25
EMPTY_POLL_SECONDS = 0.25  # at least, since a proxy or a server that is closing may answer at once
ALBUM_SECONDS = 0.7  # between its items
UPDATES_KEPT_SECONDS = 24 * 3600
WEBHOOK_CHECK_SECONDS = 30
KINDS_OF_UPDATE = ["message"]


class TelegramAdapter(Adapter):
    progress_seconds = 2.0

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        token = link.credentials["bot_token"]
        self._client, self._pace = Client(token, link.base_url), Pace()
        self._reader = Reader(self._client.bot_id, link.identity.get("username", ""), groups=link.settings.groups)
        self._webhook_secret = hmac.new(token.encode(), link.webhook_url.encode(), "sha256").hexdigest()

    async def verify(self) -> Json:
        """It changes nothing at Telegram, since the connection may yet be refused."""
        self._require_https()
        bot = await self._client.call(methods.GetMe())
        return {"id": str(bot.id), "name": f"@{bot.username}", "username": bot.username or ""}

    def _require_https(self) -> None:
        if self.link.settings.webhook and not self.link.webhook_url.startswith("https://"):
            raise PlatformError(
                "A webhook needs a RETINUE_URL that starts with https://. Polling needs none.", "refused"
            )

    async def withdraw(self) -> None:
        if (
            self.link.settings.webhook
            and (await self._client.call(methods.GetWebhookInfo())).url == self.link.webhook_url
        ):
            await self._client.call(methods.DeleteWebhook())

    async def close(self) -> None:
        await self._client.close()

    # Receiving

    async def listen(self, receiver: Receiver) -> None:
        await (self._keep_webhook(receiver) if self.link.settings.webhook else self._poll(receiver))

    async def _poll(self, receiver: Receiver) -> None:
        """An offset makes Telegram forget all before it. Ids restart after an idle week, so none is used twice."""
        with suppress(PlatformError):  # if it matters, asking for updates fails too, and says why
            await self._client.call(methods.DeleteWebhook())  # which keeps the waiting updates
        stored, _, stored_at = receiver.cursor.partition(" ")
        offset = int(stored) if stored and time.time() - int(stored_at) < UPDATES_KEPT_SECONDS else None
        updates = await self._updates(offset, wait=0)
        await receiver.connected()
        while True:
            offset = updates[-1]["update_id"] + 1 if updates else None
            if updates:
                await receiver.store(self._reader.read(updates), f"{offset} {int(time.time())}")
            asked_at = time.monotonic()
            if not (updates := await self._updates(offset, wait=POLL_SECONDS)):
                await asyncio.sleep(asked_at + EMPTY_POLL_SECONDS - time.monotonic())

    async def _updates(self, offset: int | None, *, wait: int) -> list[Any]:
        """Asks again, from the same place, while an album is still growing."""
        updates: list[Any] = []
        while True:
            more = await self._client.call(GetRawUpdates(offset=offset, timeout=wait, allowed_updates=KINDS_OF_UPDATE))
            if len(more) <= len(updates) or not open_album(more):
                return list(more)
            updates, wait = more, 0
            await asyncio.sleep(ALBUM_SECONDS)

    async def _keep_webhook(self, receiver: Receiver) -> None:
        """Only a stored connection listens, so Telegram never posts to an address that is not there yet."""
        self._require_https()
        url = self.link.webhook_url
        await self._client.call(
            methods.SetWebhook(url=url, secret_token=self._webhook_secret, allowed_updates=KINDS_OF_UPDATE)
        )
        while (state := await self._client.call(methods.GetWebhookInfo())).url == url:
            failed_at = state.last_error_date.timestamp() if state.last_error_date else 0
            if state.pending_update_count and time.time() - failed_at < 4 * WEBHOOK_CHECK_SECONDS:
                raise PlatformError(f"Telegram cannot deliver to the webhook: {state.last_error_message}", "busy")
            await receiver.connected()
            await asyncio.sleep(WEBHOOK_CHECK_SECONDS)
        raise PlatformError("Another program changed this bot's webhook.", "busy")

    async def receive(self, webhook: Webhook) -> Acknowledgement:
        if not self.link.settings.webhook:
            return await super().receive(webhook)
        given = webhook.headers.get("x-telegram-bot-api-secret-token", "")
        if not hmac.compare_digest(given.encode(errors="replace"), self._webhook_secret.encode()):
            raise Unauthenticated("The secret token is missing or wrong.")
        try:
            update = json.loads(webhook.body)
        except (ValueError, RecursionError):
            raise Invalid("The body is not valid JSON.", code="invalid_json") from None
        return self._reader.read([update])

    async def download(self, file: RemoteFile, *, limit: int) -> bytes:
        return await self._client.download(file.reference, file.name, limit)

    # Sending

    def render(self, markdown: str) -> list[Any]:
        return markup.render(markdown)

    async def send(self, place: Place, part: Part, key: str) -> str:
        # Waiting here, with the send already marked, would make it unknown if the process died meanwhile.
        if wait := self._pace.take_message(place.chat, group=not place.direct):
            raise PlatformError("Waiting for Telegram's rate limit.", "busy", retry_after=wait)
        no_preview = LinkPreviewOptions(is_disabled=True)  # fetching one would give away whatever is in the address
        under = ReplyParameters(message_id=int(place.under), allow_sending_without_reply=True) if place.under else None
        sent = await self._call_in(
            place, SendRawMessage, link_preview_options=no_preview, reply_parameters=under, **_content(part)
        )
        return str(sent["message_id"])

    def shows_drafts(self, place: Place) -> bool:
        return place.direct

    async def show_activity(self, place: Place, text: str, key: str) -> None:
        if not self._pace.take_progress(place.chat):
            return
        if place.direct and (parts := markup.render(text)):
            draft_id = zlib.crc32(key.encode()) % 2**30 + 1
            await self._call_in(place, methods.SendMessageDraft, draft_id=draft_id, **_content(parts[-1]))
        else:
            await self._call_in(place, methods.SendChatAction, action="typing")

    async def _call_in(self, place: Place, method: type[methods.TelegramMethod[Any]], **fields: Any) -> Any:
        fields |= {"chat_id": int(place.chat), "message_thread_id": int(place.thread) if place.thread else None}
        try:
            return await self._client.call(method(**fields))
        except PlatformError as error:
            if error.retry_after:
                self._pace.hold(place.chat, error.retry_after)
            raise


def _content(part: Part) -> dict[str, Any]:
    return {"text": part.text, "entities": [entity.to_dict() for entity in part.entities]}
