"""What a chat client may send over its socket."""

from typing import Annotated, Any, get_args

from msgspec import Meta

from agents.errors import Invalid
from agents.parsing import Input, parse
from channels_app.streaming.conversation_api import MAX_SEQ
from sessions_app.admission import MAX_KEY_CHARACTERS

MAX_REF_CHARACTERS = 200
Credential = Annotated[str, Meta(max_length=8000)] | None


class _Request(Input, tag_field="type", kw_only=True):
    ref: Annotated[str, Meta(max_length=MAX_REF_CHARACTERS)] = ""  # comes back on the answer or the error


class Hello(_Request, tag="hello"):
    key: Credential = None  # the publishable key
    visitor: Credential = None  # the secret from an earlier `ready`
    user_token: Credential = None
    frame_ticket: Credential = None


class Send(_Request, tag="send", kw_only=True):
    text: str = ""
    attachments: list[str] = []
    key: Annotated[str, Meta(min_length=1, max_length=MAX_KEY_CHARACTERS)]
    conversation: str | None = None  # None starts one, and opens it
    disclosure: str = ""  # the text that the person confirmed, which starting one needs


class Open(_Request, tag="open"):
    conversation: str | None  # None only closes the open one
    after: Annotated[int, Meta(ge=0, le=MAX_SEQ)] = 0


class Cancel(_Request, tag="cancel"):
    conversation: str


class List(_Request, tag="list"):
    before: str | None = None


class Feedback(_Request, tag="feedback"):
    conversation: str
    turn: int
    rating: str | None


class Contact(_Request, tag="contact"):
    conversation: str
    email: str


class Upload(_Request, tag="upload"):
    name: str
    size: Annotated[int, Meta(ge=0, le=2**53)]


class Download(_Request, tag="download"):
    conversation: str
    attachment: str


class Export(_Request, tag="export"):
    pass


class Erase(_Request, tag="erase"):
    pass


class Ping(_Request, tag="ping"):
    pass


Request = Hello | Send | Open | Cancel | List | Feedback | Contact | Upload | Download | Export | Erase | Ping
_SHAPES: dict[str, type[Request]] = {shape.__struct_config__.tag: shape for shape in get_args(Request)}


def parse_request(data: Any) -> Request:
    kind = data.get("type") if isinstance(data, dict) else None
    if not isinstance(kind, str) or kind not in _SHAPES:
        raise Invalid.field("type", f"A frame must be a JSON object whose type is one of {', '.join(_SHAPES)}.")
    return parse(data, _SHAPES[kind])


def ref_of(data: Any) -> str:
    """Also of a frame that is not valid."""
    ref = data.get("ref") if isinstance(data, dict) else None
    return ref[:MAX_REF_CHARACTERS] if isinstance(ref, str) else ""
