"""The Users tab's list of users, and its admission rules."""

import re
from typing import Any

from django import forms
from django.http import HttpResponse

from agents.console.panels import DocumentPanel, LongText, Panel
from agents.console.records_lists import page_of
from agents.errors import Invalid
from agents.members.actions import delete_member, get_member, members_of, update_member
from agents.members.admission import still_admitted
from agents.patches import Json

USERS_PER_PAGE = 25


class UsersPanel(Panel):
    tab, title, order = "users", "Users", 1
    template = "console/members/list.html"

    def context(self) -> dict[str, Any]:
        search = self.request.GET.get("q", "")
        page = page_of(self.request, members_of(self.agent, actor=self.actor, search=search), USERS_PER_PAGE)
        return {
            "search": search,
            "page": page,
            "rows": [(member, still_admitted(member.admitted_by, self.agent.settings)) for member in page],
            "roles": self.actor.roles_on(self.agent.id, self.agent.owner_id),
        }

    def post(self) -> HttpResponse:
        member = get_member(self.agent, self.request.POST.get("user", ""), actor=self.actor)
        match self.request.POST.get("do"):
            case "delete":
                delete_member(member, actor=self.actor)
                response = self.done(f"Deleted {member.email} and their conversations.")
            case "enable" | "disable" as verb:
                update_member(member, {"enabled": verb == "enable"}, actor=self.actor)
                response = self.done(f"{member.email} is {verb}d.")
            case _:
                raise Invalid("This form is out of date. Reload the page.")
        response["Location"] = self.request.get_full_path()  # the same search and page
        return response


class AdmissionPanel(DocumentPanel):
    tab, title, order = "users", "Admission rules", 3
    template = "console/members/admission.html"
    help = (
        "Whoever matches a rule becomes a user at their first single sign-on. Removing the rule ends their access,"
        " and a disabled user stays out."
    )
    fields = {
        "admission.email_domains": LongText(
            label="Email domains", rows=2, help_text="Such as acme.com, one to a line. Subdomains are not included."
        ),
        "admission.openid_groups": LongText(
            label="OpenID groups", rows=2, help_text="Exactly as your provider names them, one to a line."
        ),
    }

    def make_form(self, data: Any, seen: Json) -> forms.Form:
        return super().make_form(data, {"admission": {k: "\n".join(each) for k, each in seen["admission"].items()}})

    def edit(self, form: forms.Form, document: Json) -> None:
        # A group's name may hold spaces and commas.
        for name, separator in (("email_domains", r"[\s,;]"), ("openid_groups", "\n")):
            document["admission"][name] = list(
                filter(None, re.split(separator, form.cleaned_data[f"admission.{name}"]))
            )
