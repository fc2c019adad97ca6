"""Taking a file in: who may send it, within which limits, and how it becomes part of a message."""

import re
import secrets
import unicodedata
from datetime import timedelta
from typing import Any

import msgspec
from django.db.models import Q, Sum
from django.utils import timezone

from agents.errors import Conflict, Invalid, TooMany
from agents.files.reader import FileText, Image, read_file, require_size
from agents.models import Agent
from agents.people.access import Asker, EndUser, agents_of, no_such_agent
from agents.process import database
from agents.process.rate_limits import Rate, network_of, take_all
from sessions_app.conversations import agent_disabled, require_writer
from sessions_app.events import Attached
from sessions_app.models import Attachment, Conversation
from sessions_app.reading import get_conversation, no_such_conversation

MAX_PER_MESSAGE = 5
MAX_NAME_CHARACTERS = 200
MAX_TEXT_CHARACTERS = 400_000
DAILY_FILES = 50
DAILY_BYTES = 100 * 2**20
DAY = timedelta(days=1)


class Upload(msgspec.Struct, array_like=True):
    """Permission to send one file."""

    id: str
    agent_id: str
    uploader: str
    participant: str
    name: str
    conversation_id: str | None = None


def permit_upload(asker: Asker, handle: str, name: str, *, end_user_id: str = "") -> Upload:
    """For a conversation that need not exist yet."""
    agents = Agent.objects.filter(pk=asker.agent_id) if isinstance(asker, EndUser) else agents_of(asker)
    agent = agents.filter(handles=handle.replace("\0", " ")).first()
    if agent is None:
        raise no_such_agent(handle)
    return _permit(asker, agent, end_user_id and f"named:{end_user_id}", name)


def permit_upload_to(conversation_id: str, name: str, *, actor: Asker) -> Upload:
    conversation, access = get_conversation(conversation_id, actor=actor)
    require_writer(access)
    return _permit(actor, conversation.agent, conversation.participant, name, conversation.pk)


def _permit(asker: Asker, agent: Agent, participant: str, name: str, conversation_id: str | None = None) -> Upload:
    if not agent.enabled:
        raise agent_disabled()
    uploader = asker.participant
    return Upload(secrets.token_hex(16), agent.pk, uploader, participant or uploader, _plain(name), conversation_id)


def _plain(name: str) -> str:
    """With no folder, and nothing invisible that could disguise its ending."""
    last = re.split(r"[/\\]", name)[-1]
    plain = "".join(letter for letter in last if unicodedata.category(letter) not in ("Cc", "Cf", "Cs", "Zl", "Zp"))
    if not 0 < len(plain := plain.strip()) <= MAX_NAME_CHARACTERS:
        raise Invalid.field("name", f"Must be a file name of 1 to {MAX_NAME_CHARACTERS} characters.")
    return plain


def require_room(upload: Upload, size: int) -> None:
    require_size(size, upload.name)
    own = Attachment.objects.filter(agent_id=upload.agent_id, participant=upload.participant)
    used = own.filter(created_at__gt=timezone.now() - DAY).aggregate(used=Sum("size", default=0))["used"]
    if used + size > DAILY_BYTES:
        raise TooMany(f"You may upload {DAILY_BYTES // 2**20} MB in 24 hours.", code="upload_limit")


async def store_upload(upload: Upload, data: bytes, *, address: str = "", once: Rate | None = None) -> Attached:
    """A file that turns out to be unreadable counts too, since reading it was the cost."""
    await database.write(count_upload, upload, len(data), address, once)
    return await database.write(keep_upload, upload, data, await read_file(data, upload.name))


def count_upload(upload: Upload, size: int, address: str = "", once: Rate | None = None) -> None:
    if once:
        try:
            take_all(once)
        except TooMany:  # waiting would not help
            raise Conflict(once.problem, code=once.code) from None
    require_room(upload, size)
    senders = [upload.participant]
    if upload.participant.startswith("visitor:"):
        senders.append(network_of(address))  # anyone can become a new visitor
    problem = f"You may upload {DAILY_FILES} files a day."
    daily = Rate("", DAILY_FILES, DAY.total_seconds(), problem, "upload_limit")
    take_all(*(daily._replace(key=f"uploads {upload.agent_id} {sender}") for sender in senders))


def keep_upload(upload: Upload, data: bytes, content: FileText | Image) -> Attached:
    # Either may have been erased while the file was read.
    if not Agent.objects.filter(pk=upload.agent_id).exists():
        raise no_such_agent(upload.agent_id)
    if upload.conversation_id and not Conversation.objects.filter(pk=upload.conversation_id).exists():
        raise no_such_conversation()
    row = Attachment(**msgspec.structs.asdict(upload), media_type=content.media_type)
    if isinstance(content, Image):
        data = content.data  # the original, which may tell where it was taken, is not kept
    else:
        row.text = content.text[:MAX_TEXT_CHARACTERS]
        row.truncated = content.truncated or len(content.text) > MAX_TEXT_CHARACTERS
    row.data, row.size = data, len(data)
    require_room(upload, row.size)
    row.save(force_insert=True)
    return Attached(row.id, row.name, row.media_type, row.size)


def bind(ids: list[str], conversation_id: str, agent_id: str, *, actor: Asker) -> list[Attached]:
    """Call it in the transaction that stores the message."""
    here = Q(conversation=None) | Q(conversation_id=conversation_id)
    own = Attachment.objects.filter(here, pk__in=ids, agent_id=agent_id, uploader=actor.participant)
    found = {row[0]: Attached(*row) for row in own.select_for_update().values_list(*Attached.__struct_fields__)}
    if len(found) < len(ids):
        problem = "One of these is not your upload, has expired or is in another conversation. Attach it again."
        raise Conflict(problem, code="attachment_unavailable", fields={"attachments": problem})
    own.filter(sent=False).update(conversation_id=conversation_id, sent=True)
    return [found[each] for each in ids]


def erase_uploads_of(agent_id: str, participant: str, **signal: Any) -> None:
    """Those that were never sent have no conversation to go with."""
    Attachment.objects.filter(agent_id=agent_id, participant=participant, sent=False).delete()


def sweep_unsent() -> None:
    Attachment.objects.filter(sent=False, created_at__lt=timezone.now() - DAY).delete()
