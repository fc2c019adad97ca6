"""The `ready` frame: all that a client needs to draw the chat."""

from agents.files.reader import MAX_FILE_BYTES
from channels_app.web.callers import Caller
from channels_app.web.theme import theme_css
from channels_app.website.entrance import Entrance, frame_ticket
from sessions_app.admission import MAX_MESSAGE_CHARACTERS
from sessions_app.attachments.uploads import MAX_PER_MESSAGE
from sessions_app.live.feed import Frame


def ready_frame(caller: Caller) -> Frame:
    site = caller.site
    return {
        "type": "ready",
        "enabled": site.agent.enabled,
        "you": {"kind": caller.kind, "name": caller.name},
        "agent": site.profile,
        "theme": theme_css(site.design),
        "disclosure": site.disclosure,
        "limits": {
            "characters": MAX_MESSAGE_CHARACTERS,
            "attachments": {"count": MAX_PER_MESSAGE, "bytes": MAX_FILE_BYTES},
            "conversation_messages": site.website.session_message_cap if caller.kind != "operator" else 0,
            "daily_messages": site.website.visitor_daily_limit if caller.kind == "visitor" else 0,
        },
        **({"visitor": caller.visitor_secret} if caller.visitor_secret else {}),
        **renewed_ticket(caller),
    }


def renewed_ticket(caller: Caller) -> Frame:
    """A frame that reloads itself no longer tells who framed it, so its ticket must last as long as its page."""
    if isinstance(proof := caller.proof, Entrance) and proof.is_framed:
        return {"frame_ticket": frame_ticket(caller.site.agent.id, proof.origin)}
    return {}
