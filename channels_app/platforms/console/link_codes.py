"""The page that shows a user's link code, once."""

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from agents.console.base import actor_of, render_page
from agents.members.actions import get_member
from agents.people.access import get_agent
from channels_app.platforms.commands import CODE_LIFETIME, create_link_code
from channels_app.platforms.console.showing import shown_connection
from channels_app.platforms.models import Connection


@require_POST
def link_code(request: HttpRequest, handle: str, pk: int) -> HttpResponse:
    actor = actor_of(request)
    agent = get_agent(handle, actor=actor)
    member = get_member(agent, pk, actor=actor)
    answering = Connection.objects.filter(enabled=True, rules__agent=agent, rules__enabled=True).distinct()
    context = {
        "agent": agent,
        "member": member,
        "code": create_link_code(member, actor=actor),
        "hours": int(CODE_LIFETIME.total_seconds() // 3600),
        "bots": [shown_connection(connection) for connection in answering],
        "crumbs": [(agent.name, reverse("admin:agents_agent_tab", args=[agent.pk, "users"]))],
    }
    # No redirect, which would have to keep the code in a cookie or the session.
    return render_page(request, "console/platforms/link_code.html", "Link code", context)
