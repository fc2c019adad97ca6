"""One person's open chat: it answers their requests, relays a conversation, and ends when their access does."""

import asyncio
from typing import Self

from agents.errors import Invalid
from agents.parsing import parse, parse_json
from agents.process import database
from agents.process.loop import spawn
from channels_app.web import frames
from channels_app.web.greeting import renewed_ticket
from channels_app.web.own_conversations import OwnConversations
from channels_app.web.socket import FAILURES, Socket
from sessions_app.admission import NewMessage, Receipt, send_message, start_with_message
from sessions_app.live.feed import Feed, Frame
from sessions_app.live.hub import Watcher, hub
from sessions_app.live.signals import Reauthorize
from sessions_app.reading import WEB, Access


class MissedChanges:
    """Changes of access that come while someone is being identified, and that the answer may not reflect."""

    def __init__(self) -> None:
        self._changes: list[Reauthorize] = []

    def __enter__(self) -> Self:
        hub.watchers.add(self)
        return self

    def __exit__(self, *exception: object) -> None:
        hub.watchers.discard(self)

    def reauthorize(self, change: Reauthorize) -> None:
        self._changes.append(change)

    def pass_to(self, watcher: Watcher) -> None:
        for change in self._changes:
            watcher.reauthorize(change)


class Chat:
    __slots__ = ("_check_due", "_enabled", "_feed", "_own", "_relay", "_socket")

    def __init__(self, socket: Socket, own: OwnConversations) -> None:
        self._socket, self._own = socket, own
        self._enabled = own.caller.site.agent.enabled  # as the client knows it
        self._feed: Feed | None = None
        self._relay: asyncio.Task[None] | None = None
        self._check_due = False

    def __enter__(self) -> Self:
        hub.watchers.add(self)
        return self

    def __exit__(self, *exception: object) -> None:
        hub.watchers.discard(self)
        self._leave()

    def reauthorize(self, change: Reauthorize) -> None:
        if not self._check_due and change.concerns(self._own.caller.asker.participant, self._own.agent_id):
            self._check_due = True
            spawn(self._check_access())

    async def _check_access(self) -> None:
        def identify() -> None:
            self._check_due = False  # only now, so that changes which came while this was queued share one check
            self._own.caller.identify()

        try:
            await database.read(identify)
        except Exception as failure:
            await self._socket.refuse(failure, close=True)
            return
        if self._enabled != (enabled := self._own.caller.site.agent.enabled):
            self._enabled = enabled
            await self._socket.emit({"type": "agent", "enabled": enabled})

    async def answer(self, text: str | bytes, *, may_greet: bool) -> frames.Hello | None:
        """Gives back a hello, which is not this chat's to answer."""
        data = None
        try:
            data = parse_json(text)
            request = frames.parse_request(data)
            if may_greet and isinstance(request, frames.Hello):
                return request
            await self._socket.emit(await self._perform(request) | {"ref": request.ref})
        except FAILURES as failure:
            await self._socket.refuse(failure, ref=frames.ref_of(data))
        return None

    async def _perform(self, request: frames.Request) -> Frame:  # noqa: C901 (one case for each request)
        own = self._own
        match request:
            case frames.Send():
                receipt = await self._admit(request)
                return {"type": "accepted", "conversation": receipt.conversation_id, "turn": receipt.turn}
            case frames.Open(conversation=conversation_id):
                self._leave()
                if conversation_id is not None:
                    access = await database.read(own.authorize, conversation_id)
                    self._follow(conversation_id, access, after=request.after)
                return {"type": "opened", "conversation": conversation_id}
            case frames.Cancel():
                return {"type": "cancelled", "running": await database.write(own.cancel, request.conversation)}
            case frames.List():
                return {"type": "conversations", **await database.read(own.page, request.before)}
            case frames.Feedback():
                await database.write(own.rate, request.conversation, request.turn, request.rating)
                return {"type": "rated"}
            case frames.Contact():
                await database.write(own.leave_contact, request.conversation, request.email)
                return {"type": "contact_left"}
            case frames.Upload():
                return {"type": "upload", **await database.read(own.upload_ticket, request.name, request.size)}
            case frames.Download():
                url = await database.read(own.download_url, request.conversation, request.attachment)
                return {"type": "download", "url": url}
            case frames.Export():
                return {"type": "export", "url": await database.read(own.export_url)}
            case frames.Erase():
                await database.write(own.count_erasure)
                self._leave()  # or its feed would close the socket, on finding the conversation gone
                return {"type": "erased", "count": await database.write(own.erase)}
            case frames.Ping():
                return {"type": "pong", **renewed_ticket(own.caller)}
            case frames.Hello():
                raise Invalid("A hello must be the first frame.")

    async def _admit(self, request: frames.Send) -> Receipt:
        own, identify = self._own, self._own.caller.identify
        asked = parse({"text": request.text, "attachments": request.attachments}, NewMessage).asked(request.key)
        if request.conversation is not None:
            if not self._feed or self._feed.conversation_id != request.conversation:
                await database.read(own.authorize, request.conversation)
            return await send_message(identify, request.conversation, asked, screen=own.screen)
        receipt = await start_with_message(
            identify, own.agent_id, asked, channel=WEB, confirmed=request.disclosure, screen=own.screen
        )
        feed = self._follow(receipt.conversation_id, receipt.access, after=0, starts_here=receipt.claim is not None)
        if receipt.claim and receipt.logged:
            for logged in (*receipt.preface, receipt.logged):  # the whole log so far, which saves reading it back
                feed.hear(logged)
            hub.listen_elsewhere(receipt.conversation_id)  # another tab may write through another process
        return receipt

    def _follow(self, conversation_id: str, access: Access, *, after: int, starts_here: bool = False) -> Feed:
        """The feed listens from now, but its frames go out only after the answer that the caller sends next."""
        self._leave()
        feed = self._feed = Feed(
            conversation_id,
            access,
            authorize=lambda: self._own.authorize(conversation_id),
            after=after,
            starts_here=starts_here,
        ).__enter__()
        self._relay = asyncio.create_task(self._pass_on(feed))
        return feed

    def _leave(self) -> None:
        if self._feed and self._relay:
            self._feed.__exit__()
            self._relay.cancel()
        self._feed = self._relay = None

    async def _pass_on(self, feed: Feed) -> None:
        try:
            async for batch in feed:
                for frame in batch:
                    await self._socket.emit(frame)
        except Exception as failure:
            # An open socket with a dead feed would look fine and show nothing. Closed, its client reconnects.
            await self._socket.refuse(failure, close=True)
