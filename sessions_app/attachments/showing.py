"""What a model is shown of a conversation's attachments."""

from typing import NamedTuple

from agents.providers.estimates import BYTES_PER_TOKEN
from agents.providers.messages import Picture
from governance.untrusted import mark
from sessions_app.events import Asked, Attached, Done, Entry
from sessions_app.models import Attachment

MAX_IMAGES = 5  # in one request, and so no fewer than a message may have
IMAGES_REFUSED = "images_refused"


class Shown(NamedTuple):
    text: str = ""  # a file's words, or an image's description
    picture: Picture | None = None


def block(attached: Attached, shown: Shown) -> str:
    """The name is the sender's text too, so it stands inside the marker."""
    if not attached.is_image:
        return mark("attached file", f"Name: {attached.name}\n\n{shown.text}")
    absent = "" if shown.picture else "You cannot see this image now. If you need it, ask for it again."
    about = f"Another model describes it so:\n{shown.text}" if shown.text else absent
    return mark("attached image", f"Name: {attached.name}\n{about}".strip())


def load_shown(log: list[tuple[int, Entry]], running_turn: int, *, tokens: int, sees_images: bool) -> dict[str, Shown]:
    """By attachment. The files of one message share `tokens`."""
    ends = {turn: entry for turn, entry in log if isinstance(entry, Done)}
    unread = {turn for turn, done in ends.items() if done.withheld}
    messages = {
        turn: entry for turn, entry in log if isinstance(entry, Asked) and turn <= running_turn and turn not in unread
    }
    rows = Attachment.objects.filter(pk__in=[each for asked in messages.values() for each in asked.attachment_ids])
    texts = {pk: (text, truncated) for pk, text, truncated in rows.values_list("pk", "text", "truncated")}
    shown: dict[str, Shown] = {}
    images = []
    for turn, asked in messages.items():
        own = {pk: texts[pk] for pk in asked.attachment_ids if pk in texts}
        shown |= _fitted(own, tokens * BYTES_PER_TOKEN)
        if turn == running_turn or (sees_images and ends[turn].code != IMAGES_REFUSED):
            images += [each.id for each in asked.attachments if each.is_image and not shown.get(each.id, Shown()).text]
    for pk, media_type, data in rows.filter(pk__in=images[-MAX_IMAGES:]).values_list("pk", "media_type", "data"):
        shown[pk] = Shown(picture=Picture(media_type, bytes(data)))
    return shown


def _fitted(texts: dict[str, tuple[str, bool]], room: int) -> dict[str, Shown]:
    """Shortest first, so that what a short file leaves of its share goes to the long ones."""
    fitted: dict[str, Shown] = {}
    for pk, (text, truncated) in sorted(texts.items(), key=lambda item: len(item[1][0])):
        kept = text.encode()[: room // (len(texts) - len(fitted))].decode(errors="ignore")
        room -= len(kept.encode())
        if truncated or len(kept) < len(text):
            kept += f"\n[Cut off: this is only the first {len(kept):,} characters.]"
        fitted[pk] = Shown(kept)
    return fitted
