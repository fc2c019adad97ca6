"""The Users tab's list of operators and their roles on one agent."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from agents.console.panels import Panel
from agents.errors import Invalid
from agents.models import Role
from agents.parsing import check_storable
from agents.people.access import require_owner
from agents.people.operators import operators, roles_json, set_roles

_ROLE_HELP = {
    Role.EDITOR: "Changes the agent, restores versions, and stops and starts it. Does not read others' conversations.",
    Role.INBOX: "Reads and answers conversations while they are in the inbox. Sees no others, and no configuration.",
    Role.TRANSCRIPT_READER: "Reads all of its conversations, with every event. Changes nothing.",
}


class RolesPanel(Panel):
    tab, title, order = "users", "Operators", 10
    template = "console/agents/roles.html"

    def context(self) -> dict[str, Any]:
        grants = roles_json(self.agent)
        listed = [self.agent.owner.email, *(grant["email"] for grant in grants)]
        return {
            "grants": grants,
            "roles": [(role.value, role.label, _ROLE_HELP[role]) for role in Role],
            "may_grant": self.actor.owns(self.agent.owner_id),
            "candidates": operators().filter(is_active=True, is_superuser=False).exclude(email__in=listed),
        }

    def post(self) -> HttpResponse:
        require_owner(self.agent, actor=self.actor)
        posted = self.request.POST
        email, seen = posted.get("email", ""), set(posted.getlist("seen"))
        check_storable(email, "email")
        held = {role for grant in roles_json(self.agent) if grant["email"] == email for role in grant["roles"]}
        ticked = set(posted.getlist("roles"))
        if not (ticked or seen):
            raise Invalid("Tick at least one role.")
        # Only what this operator ticked or cleared counts, so a role that someone else just took is not given back.
        wanted = set() if "remove" in posted else (held - (seen - ticked)) | (ticked - seen)
        if wanted == held:
            return self.done("Nothing changed.", messages.INFO)
        set_roles(self.agent, email, {"roles": sorted(wanted)}, actor=self.actor)
        return self.done(f"Saved the roles of {email}." if wanted else f"{email} no longer has a role here.")
