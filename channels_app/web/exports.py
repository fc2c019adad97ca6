"""A link to a person's own conversations. A frame is too small for them, and a visitor has no cookie."""

from django.core import signing
from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.http import require_GET

from agents.api.protocol import error_response
from agents.errors import Forbidden, Refusal
from agents.process.rate_limits import network_of, take_all
from channels_app.web.standing import require_standing
from channels_app.website.limits import EXPORTS
from sessions_app.privacy.export import download, export_conversations

LINK_SECONDS = 60


def export_link(agent_id: str, participant: str, standing: str) -> str:
    return f"/chat/{agent_id}/export?ticket={signing.dumps([participant, standing], salt=f'export {agent_id}')}"


@require_GET
def linked_export(request: HttpRequest, handle: str) -> HttpResponseBase:
    try:
        ticket = request.GET.get("ticket", "")
        participant, standing = signing.loads(ticket, salt=f"export {handle}", max_age=LINK_SECONDS)
        require_standing(standing)
        take_all(EXPORTS.of_address(network_of(request.META.get("REMOTE_ADDR", ""))))
    except signing.BadSignature:
        return error_response(Forbidden("This link has expired. Ask for a new one.", code="link_expired"))
    except Refusal as refusal:
        return error_response(refusal)
    return download(export_conversations(handle, participant), handle)
