"""The agent page: finds the panels of one tab, hands a POST to the one that it names, and shows them."""

from functools import cache

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.module_loading import import_string
from django.utils.text import slugify

from agents.console.agent_config import DocumentsPanel, IdentityPanel, ModelsPanel
from agents.console.agent_controls import DeletePanel, ScalePanel, StatusPanel
from agents.console.agent_overview import AddressesPanel, OverviewPanel
from agents.console.agent_roles import RolesPanel
from agents.console.agent_versions import VersionsPanel
from agents.console.base import actor_of, allow_images, render_page
from agents.console.panels import TABS, Panel
from agents.document import document_of
from agents.errors import Conflict, Invalid, NotFound
from agents.extensions import extensions
from agents.people.access import get_agent, require_role

_OWN_PANELS = (OverviewPanel, RolesPanel, AddressesPanel, IdentityPanel, DocumentsPanel, ModelsPanel, VersionsPanel)
_CONTROLS = (StatusPanel, ScalePanel, DeletePanel)


@cache
def _registered() -> list[type[Panel]]:
    added = [import_string(path) for extension in extensions for path in extension.panels]
    return sorted([*_OWN_PANELS, *added], key=lambda panel: panel.order)


def agent_page(
    request: HttpRequest, handle: str, tab: str = "overview", section: str = "", dialog: str = ""
) -> HttpResponse:
    actor = actor_of(request)
    agent = get_agent(handle, actor=actor)
    document, roles = document_of(agent), {None, *actor.roles_on(agent.id, agent.owner_id)}
    everything = [kind(request, actor, agent, document) for kind in _registered()]
    visible = [panel for panel in everything if panel.role in roles]
    sections = {slugify(panel.section): panel.section for panel in visible if panel.tab == tab}
    section = section or next(iter(sections), "")
    here = [panel for panel in everything if panel.tab == tab and section in ("", slugify(panel.section))]
    if not here:
        raise NotFound(f"{agent.name} has no such page.")
    panels = [panel for panel in here if panel in visible]
    if not panels:
        _authorize(here[0])
    controls = [kind(request, actor, agent, document) for kind in _CONTROLS]

    refusal, status = None, 200
    if request.method == "POST":
        dialog = request.POST.get("panel", "")
        try:
            if response := _post_to(dialog, here + controls):
                return response
        except (Invalid, Conflict) as refused:
            refusal, status = refused, refused.status

    context = {
        "agent": agent,
        "agent_role": document["role"],
        "crumbs": [("Agents", reverse("admin:agents_agent_changelist"))],
        "tabs": {key: title for key, title in TABS.items() if any(panel.tab == key for panel in visible)},
        "tab": tab,
        "sections": sections if any(sections) else {},
        "section": section,
        "panels": [panel.render() for panel in panels],
        "controls": [panel.render() for panel in controls if panel.role in roles],
        "dialog": dialog,
        "refusal": refusal,
    }
    response = render_page(request, "console/agents/page.html", agent.name, context, status=status)
    return allow_images(response, [agent.avatar_url])


def _post_to(key: str, panels: list[Panel]) -> HttpResponse | None:
    panel = next((panel for panel in panels if panel.key == key), None)
    if panel is None:
        raise Invalid("This page has no such form. Reload it.")
    _authorize(panel)
    return panel.post()


def _authorize(panel: Panel) -> None:
    if panel.role:
        require_role(panel.agent, panel.role, actor=panel.actor)
