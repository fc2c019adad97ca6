"""From Slack's events to the messages that an agent might answer."""

import re
from typing import Annotated

import msgspec

from agents.patches import Json
from channels_app.platforms.adapter import Acknowledgement, Incoming, Link, Place, RemoteFile
from channels_app.slack.markup import to_markdown

SPOKEN_SUBTYPES = (None, "bot_message", "file_share", "me_message", "thread_broadcast")

Id = Annotated[str, msgspec.Meta(pattern=r"^[\w.-]{0,100}\Z")]


class File(msgspec.Struct):
    id: Id = ""
    name: str | None = None
    size: int | None = None
    subtype: str | None = None
    mode: str | None = None
    url_private: str | None = None  # absent in shared channels, until it is asked for


class Attachment(msgspec.Struct):
    """A forwarded message, a link's preview, or the body of a bot's alert."""

    text: str | None = None
    fallback: str | None = None


class Message(msgspec.Struct):
    ts: Id
    type: str = "message"
    channel: Id = ""
    channel_type: str | None = None
    subtype: str | None = None
    thread_ts: Id | None = None
    user: Id | None = None
    team: str | None = None
    bot_id: Id | None = None
    username: str | None = None
    text: str | None = None
    edited: Json | None = None
    files: list[File] | None = None
    attachments: list[Attachment] | None = None

    def is_from(self, identity: Json) -> bool:
        return self.user == identity["user_id"] or bool(self.bot_id and self.bot_id == identity["bot_id"])

    def words(self, identity: Json) -> str:
        mention = rf"<@{re.escape(identity['user_id'])}(?:\|[^<>]*)?>"
        text = re.sub(rf"^\s*{mention}[:,]?|{mention}\s*\Z", "", self.text or "").strip()
        quotes = [quote for each in self.attachments or () if (quote := each.text or each.fallback)]
        return to_markdown("\n\n".join([text, *("> " + quote.replace("\n", "\n> ") for quote in quotes)]).strip())


def read_event(payload: Json, link: Link) -> Acknowledgement:
    """Raises msgspec.ValidationError if it is not in Slack's shape."""
    event = msgspec.convert(payload.get("event") or {}, Json)
    if event.get("type") == "user_change":
        return Acknowledgement(
            changed_senders=[msgspec.convert(msgspec.convert(event.get("user"), Json).get("id"), Id)]
        )
    if event.get("type") not in ("message", "app_mention") or event.get("subtype") not in SPOKEN_SUBTYPES:
        return Acknowledgement()
    message = msgspec.convert(event, Message)
    # Slack cannot be asked whose a bot without a user is, and in a shared channel it may be another organization's.
    foreign = payload.get("is_ext_shared_channel") and not message.user and message.team != link.identity["team_id"]
    incoming = None if foreign or message.edited or message.is_from(link.identity) else _incoming(message, link)
    return Acknowledgement([incoming] if incoming else [])


def _incoming(message: Message, link: Link) -> Incoming | None:
    settings, sender = link.settings, message.user or message.bot_id
    direct = message.channel_type == "im" if message.channel_type else message.channel.startswith("D")
    from_bot = bool(message.bot_id) or message.subtype == "bot_message" or message.user == "USLACKBOT"
    if not (sender and message.channel):
        return None
    if from_bot and settings.allow_bots not in ("all", "dms" if direct else "channels"):
        return None
    mentioned = re.findall(r"<@(\w+)", message.text or "")
    free = not settings.require_mention or message.channel in settings.free_response_channels
    addressed = direct or free or message.type == "app_mention" or link.identity["user_id"] in mentioned
    # Only a thread has follow-ups, and one that opens with someone else's name is for them.
    if not addressed and (not message.thread_ts or (message.text or "").startswith("<@")):
        return None
    if direct:
        place = Place(message.channel, direct=True, under=message.thread_ts or "")
    else:
        place = Place(message.channel, message.thread_ts or (message.ts if settings.reply_in_thread else ""))
    return Incoming(
        id=message.ts,  # not the event's id: one mention is two events
        place=place,
        sender=sender,
        sender_name=to_markdown(message.username or ""),
        text=message.words(link.identity),
        addressed=addressed,
        from_bot=from_bot,
        files=[
            RemoteFile(file.url_private or file.id, file.name or "file", file.size, file.subtype == "slack_audio")
            for file in message.files or ()
            if file.mode != "tombstone"
        ],
    )
