"""Reads updates. Only the fields that are used are parsed, so that one that Telegram adds or changes loses nothing."""

import logging
import re
from typing import Any

import msgspec

from channels_app.platforms.adapter import Acknowledgement, Incoming, Place, RemoteFile
from channels_app.platforms.commands import COMMAND_NAMES, looks_like_link_code

logger = logging.getLogger(__name__)

MAX_QUOTE_CHARACTERS = 2000
_COMMAND = re.compile(r"/(?P<name>\w+)(?:@(?P<bot>\w+))?(?:\s+(?P<argument>.*))?", re.DOTALL)


class _Party(msgspec.Struct):
    """A user or a chat."""

    id: int
    type: str = ""
    is_bot: bool = False
    first_name: str = ""
    last_name: str = ""
    title: str = ""
    username: str = ""

    @property
    def name(self) -> str:
        """With the username, since anyone can take any name."""
        name = self.title or f"{self.first_name} {self.last_name}".strip()
        return f"{name} (@{self.username})" if self.username else name


class _Entity(msgspec.Struct):
    type: str
    offset: int
    length: int
    url: str = ""
    user: _Party | None = None


class _File(msgspec.Struct):
    file_id: str
    file_name: str = ""
    file_size: int | None = None
    mime_type: str = ""
    width: int = 0
    emoji: str = ""

    def remote(self, default_name: str, *, voice: bool = False) -> RemoteFile:
        voice = voice or self.mime_type.startswith("audio/")
        return RemoteFile(self.file_id, self.file_name or default_name, self.file_size, voice)


class _Location(msgspec.Struct):
    latitude: float
    longitude: float


class _Contact(msgspec.Struct):
    phone_number: str
    first_name: str


class _Message(msgspec.Struct):
    message_id: int
    chat: _Party
    sender: _Party | None = msgspec.field(name="from", default=None)
    sender_chat: _Party | None = None  # an anonymous administrator, or someone who writes as their channel
    is_automatic_forward: bool = False
    message_thread_id: int = 0
    is_topic_message: bool = False
    reply_to_message: "_Message | None" = None
    forum_topic_created: Any = None
    migrate_to_chat_id: int = 0
    media_group_id: str = ""
    text: str = ""
    caption: str = ""
    entities: list[_Entity] = []
    caption_entities: list[_Entity] = []
    photo: list[_File] = []
    document: _File | None = None
    voice: _File | None = None
    audio: _File | None = None
    video: _File | None = None
    video_note: _File | None = None
    sticker: _File | None = None
    location: _Location | None = None
    contact: _Contact | None = None

    @property
    def files(self) -> list[RemoteFile]:
        photo = max(self.photo, key=lambda size: size.width, default=None)
        seen = ((photo, "photo.jpg"), (self.document, "document"), (self.video, "video.mp4"))
        heard = ((self.voice, "voice.ogg"), (self.audio, "audio.mp3"), (self.video_note, "video message.mp4"))
        return [file.remote(name) for file, name in seen if file] + [
            file.remote(name, voice=True) for file, name in heard if file
        ]

    @property
    def stand_in(self) -> str:
        """Words for a message that has none."""
        if self.location:
            return f"Location: {self.location.latitude}, {self.location.longitude}"
        if self.contact:
            return f"Contact: {self.contact.first_name}, {self.contact.phone_number}"
        return self.sticker.emoji or "(a sticker)" if self.sticker else ""


class Reader:
    def __init__(self, bot_id: int, username: str, *, groups: bool) -> None:
        self._bot_id, self._username, self._groups = bot_id, username.lower(), groups

    def read(self, updates: list[Any]) -> Acknowledgement:
        """Edits, reactions and channel posts are other kinds of update, and start nothing."""
        received = Acknowledgement()
        albums: dict[tuple[int, str | int], dict[int, _Message]] = {}
        for message in filter(None, map(_parse, updates)):
            if message.migrate_to_chat_id:
                received.moved_chats[str(message.chat.id)] = str(message.migrate_to_chat_id)
            album = albums.setdefault((message.chat.id, message.media_group_id or message.message_id), {})
            album[message.message_id] = message
        received.messages = [found for each in albums.values() if (found := self._incoming([*each.values()]))]
        return received

    def _incoming(self, album: list[_Message]) -> Incoming | None:
        first = album[0]
        sender, direct = first.sender_chat or first.sender, first.chat.type == "private"
        if sender is None or sender.is_bot or first.is_automatic_forward:
            return None
        captions, mentions = zip(*map(self._words, album), strict=True)
        text = "\n".join(filter(None, captions)) or first.stand_in
        files = [file for message in album for file in message.files]
        # In a topic, every message counts as a reply to the one that opened it.
        quoted = reply if (reply := first.reply_to_message) and reply.forum_topic_created is None else None
        to_bot = bool(quoted and quoted.sender and quoted.sender.id == self._bot_id)
        addressed = direct or to_bot or any(mentions)
        if command := _COMMAND.fullmatch(text):
            known = command["name"].lower() in (*COMMAND_NAMES, "start")
            addressed = command["bot"].lower() == self._username if command["bot"] else addressed or known
            text = _shared_command(command["name"], command["argument"] or "")
        elif not (text or files or any(mentions)):
            return None  # such as news that someone joined
        elif quoted and not to_bot and (quote := (quoted.text or quoted.caption)[:MAX_QUOTE_CHARACTERS]):
            text = "".join(f"> {line}\n" for line in quote.splitlines()) + f"\n{text}"
        if not addressed:
            return None
        # A plain chain of replies has a thread id too.
        topic = str(first.message_thread_id) if first.is_topic_message else ""
        place = Place(str(first.chat.id), topic, direct, under="" if direct else str(first.message_id))
        return Incoming(
            id=f"{self._bot_id}:{first.message_id}",  # a connection may be given another bot, which counts from 1
            place=place,
            needs_own_rule=not (direct or self._groups),
            sender=str(sender.id),
            sender_name=sender.name,
            text=text,
            files=files,
        )

    def _words(self, message: _Message) -> tuple[str, bool]:
        """With links written out and mentions of the bot removed, and whether there was one."""
        units = (message.text or message.caption).encode("utf-16-le", "surrogatepass")
        mentioned = False
        for entity in sorted(message.entities or message.caption_entities, key=lambda each: -each.offset):
            start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
            covered = units[start:end].decode("utf-16-le", "replace")
            by_name = entity.type == "mention" and covered.lower() == f"@{self._username}"
            if by_name or (entity.user and entity.user.id == self._bot_id):
                units, mentioned = units[:start] + units[end:], True
            elif entity.url:
                units = units[:end] + f" ({entity.url})".encode("utf-16-le", "replace") + units[end:]
        return units.decode("utf-16-le", "replace").strip(), mentioned


def _parse(update: Any) -> _Message | None:
    try:
        return msgspec.convert(update["message"], _Message) if "message" in update else None
    except (msgspec.ValidationError, TypeError, UnicodeError) as error:
        logger.warning("A Telegram update was skipped, because it cannot be read: %s", error)
        return None


def _shared_command(name: str, argument: str) -> str:
    """`/start` is what the Start button sends, with whatever followed `?start=` in the link to the bot."""
    if name.lower() == "start":
        return f"/link {argument}" if looks_like_link_code(argument) else ""
    return f"/{name} {argument}".strip()


def open_album(updates: list[Any]) -> bool:
    """Whether more of the last message may be on its way."""
    last = updates[-1].get("message") if updates else None
    return isinstance(last, dict) and "media_group_id" in last
