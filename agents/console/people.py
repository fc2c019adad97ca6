"""Operators' accounts, for administrators."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.views.decorators.http import require_POST

from agents.console.base import actor_of, refusals_shown_on, render_page
from agents.console.records_lists import Filters, PagesAdmin, page_of, row_of
from agents.models import Agent, Person
from agents.people.access import Actor
from agents.people.operators import create_operator, operator_json, operators, update_operator

PASSWORD_HELP = "At least 10 characters, and not a common one."
_PERMISSIONS = dict(Person._meta.permissions)


def new_password_field(label: str, help_text: str = PASSWORD_HELP, *, required: bool = True) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help_text, required=required, strip=False, widget=widget)


class OperatorForm(forms.Form):
    email = forms.CharField(widget=forms.EmailInput({"autocomplete": "off"}), help_text="They sign in with it.")
    display_name = forms.CharField(label="Name", required=False)
    password = new_password_field("Password", f"{PASSWORD_HELP} Without one, they cannot sign in.", required=False)
    administrator = forms.BooleanField(
        required=False, help_text="Has every permission, manages operators, and reads every agent's conversations."
    )
    permissions = forms.MultipleChoiceField(
        choices=_PERMISSIONS.items(), required=False, widget=forms.CheckboxSelectMultiple
    )


class OperatorEditForm(OperatorForm):
    def __init__(self, data: Any, person: Person, *, own: bool) -> None:
        super().__init__(data, initial=operator_json(person))
        del self.fields["password"]
        # The page carries what it first showed, so saving cannot undo someone else's change to another field.
        for field in self.fields.values():
            field.show_hidden_initial = True
        if not own:  # one's own password is changed where the present one is asked for
            help_text = f"{PASSWORD_HELP} Setting one signs them out everywhere. Leave it empty to keep theirs."
            self.fields["password"] = new_password_field("New password", help_text, required=False)

    def changes(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data}


class OperatorFilters(Filters):
    def narrow(self, rows: QuerySet[Any], name: str, value: str) -> QuerySet[Any]:
        return rows.filter(email__icontains=value) | rows.filter(display_name__icontains=value)


def _with_roles() -> QuerySet[Person]:
    return operators().prefetch_related("owned_agents", "grants__agent")


def _roles_of(person: Person) -> list[tuple[Agent, list[str]]]:
    roles = {agent: ["Owner"] for agent in person.owned_agents.all()}
    for grant in person.grants.all():
        roles.setdefault(grant.agent, []).append(grant.get_role_display())
    return sorted(roles.items(), key=lambda pair: pair[0].name.casefold())


def _crumbs() -> list[tuple[str, str]]:
    return [("Operators", reverse("admin:agents_person_changelist"))]


def operator_list(request: HttpRequest) -> HttpResponse:
    filters = OperatorFilters(request.GET)
    page = page_of(request, filters.apply(_with_roles()))
    rows = [
        (person, [_PERMISSIONS[name] for name in operator_json(person)["permissions"]], _roles_of(person))
        for person in page
    ]
    context = {"filters": filters, "page": page, "rows": rows}
    return render_page(request, "console/people/operators.html", "Operators", context)


def add_operator(request: HttpRequest) -> HttpResponse:
    form = OperatorForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            person = create_operator(form.cleaned_data, actor=actor_of(request))
            messages.success(request, f"Added {person.email}. Give them roles on an agent's page.")
            return redirect("admin:agents_person_changelist")
    return render_page(request, "console/people/operator.html", "Add operator", {"form": form, "crumbs": _crumbs()})


def edit_operator(request: HttpRequest, pk: int) -> HttpResponse:
    actor, person = actor_of(request), row_of(_with_roles(), pk)
    own = person.pk == actor.person_id
    form = OperatorEditForm(request.POST or None, person, own=own)
    if form.is_valid():
        with refusals_shown_on(form):
            saved = update_operator(row_of(operators(), pk), form.changes(), actor=actor)
            messages.success(request, f"Saved {saved.email}.")
            return redirect("admin:agents_person_changelist")
    context = {"form": form, "person": person, "own": own, "roles": _roles_of(person), "crumbs": _crumbs()}
    return render_page(request, "console/people/operator.html", person.email, context)


@require_POST
def set_active(request: HttpRequest, pk: int) -> HttpResponse:
    active = request.POST.get("active") == "yes"
    person = update_operator(row_of(operators(), pk), {"active": active}, actor=actor_of(request))
    messages.success(request, f"{person.email} is {'active again' if active else 'deactivated'}.")
    return redirect("admin:agents_person_changelist")


@admin.register(Person)
class OperatorAdmin(PagesAdmin):
    def allows(self, actor: Actor) -> bool:
        return actor.is_administrator

    def routes(self) -> list[URLPattern]:
        return [
            self.route("", operator_list, "changelist"),
            self.route("add/", add_operator, "add"),
            self.route("<int:pk>/change/", edit_operator, "change"),
            self.route("<int:pk>/active/", set_active, "active"),
        ]
