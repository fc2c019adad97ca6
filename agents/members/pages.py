"""The console's pages for adding, importing and editing users, and for groups."""

from collections import Counter
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse

from agents.console.base import actor_of, console_view, refusals_shown_on, render_page
from agents.console.people import PASSWORD_HELP, new_password_field
from agents.console.records_lists import page_of
from agents.members import actions, groups
from agents.members.csv_import import ENCODINGS, MAX_BYTES, import_members
from agents.models import Agent, Member, Role
from agents.people.access import Actor, get_agent


class MemberForm(forms.Form):
    email = forms.CharField(widget=forms.EmailInput({"autocomplete": "off"}), help_text="They sign in with it.")
    display_name = forms.CharField(label="Display name", required=False)
    password = new_password_field("Password", f"{PASSWORD_HELP} Empty means single sign-on only.", required=False)

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        if actor.may("manage_groups") and (names := [(group.name, group.name) for group in groups.groups_of(actor)]):
            widget = forms.CheckboxSelectMultiple
            self.fields["groups"] = forms.MultipleChoiceField(choices=names, required=False, widget=widget)


class MemberEditForm(MemberForm):
    def __init__(self, data: Any, actor: Actor, member: Member) -> None:
        super().__init__(data, actor)
        held = [group.name for group in member.groups.all()]
        self.initial = {"email": member.email, "display_name": member.display_name, "groups": held}
        del self.fields["password"]
        # The page carries what it first showed, so saving cannot undo someone else's change to another field.
        for field in self.fields.values():
            field.show_hidden_initial = True
        if Role.TRANSCRIPT_READER not in actor.roles_on(member.agent_id, member.agent.owner_id):
            self._lock_email("Changing the email or the password also needs the transcript reader role.")
        else:
            help_text = f"{PASSWORD_HELP} Leave it empty to change nothing."
            self.fields["password"] = new_password_field("New password", help_text, required=False)
            if member.password:
                label = "Remove the password, leaving single sign-on only"
                self.fields["remove_password"] = forms.BooleanField(label=label, required=False)
            if held and not actor.may("manage_groups"):
                self._lock_email("They are in a group, so changing it needs the permission to manage groups.")
        if member.admitted_by:
            label = "Keep this user even if the rule that admitted them is removed"
            self.fields["keep"] = forms.BooleanField(label=label, required=False)

    def _lock_email(self, reason: str) -> None:
        self.fields["email"].disabled, self.fields["email"].help_text = True, reason

    def clean(self) -> None:
        if self.cleaned_data.get("password") and self.cleaned_data.get("remove_password"):
            self.add_error("password", "Either set a new password or remove the old one.")

    def changes(self) -> dict[str, Any]:
        changes = {name: self.cleaned_data[name] for name in self.changed_data}
        for box, field in (("remove_password", "password"), ("keep", "admitted_by")):
            if changes.pop(box, False):
                changes[field] = ""
        return changes


class ImportForm(forms.Form):
    file = forms.FileField(label="CSV file", required=False, widget=forms.FileInput({"accept": ".csv,.tsv,.txt"}))
    text = forms.CharField(label="Or paste the rows", required=False, strip=False, widget=forms.Textarea({"rows": 6}))
    encoding = forms.ChoiceField(
        label="The file's encoding", required=False, choices=[("", "Find out"), *((name, name) for name in ENCODINGS)]
    )

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["file"]) == bool(self.cleaned_data["text"].strip()):
            raise forms.ValidationError("Either choose a file or paste rows.")

    def contents(self) -> bytes | str:
        file = self.cleaned_data["file"]
        return bytes(file.read(MAX_BYTES + 1)) if file else str(self.cleaned_data["text"])


def _users_tab(agent: Agent) -> str:
    return reverse("admin:agents_agent_tab", args=[agent.id, "users"])


def _show(request: HttpRequest, agent: Agent, template: str, title: str, **context: Any) -> HttpResponse:
    crumbs = [("Agents", reverse("admin:agents_agent_changelist")), (agent.name, _users_tab(agent))]
    context |= {"agent": agent, "crumbs": crumbs, "users_tab": _users_tab(agent)}
    return render_page(request, f"console/members/{template}.html", title, context)


def add_user(request: HttpRequest, handle: str) -> HttpResponse:
    actor = actor_of(request)
    agent = get_agent(handle, actor=actor, role=Role.EDITOR)
    form = MemberForm(request.POST or None, actor)
    if form.is_valid():
        with refusals_shown_on(form):
            member = actions.add_member(agent, form.cleaned_data, actor=actor)
            return redirect(f"{request.path}?added={member.pk}")
    added = actions.get_member(agent, request.GET["added"], actor=actor) if "added" in request.GET else None
    roles = actor.roles_on(agent.id, agent.owner_id)
    return _show(request, agent, "form", "Add user", form=form, added=added, roles=roles)


def edit_user(request: HttpRequest, handle: str, pk: int) -> HttpResponse:
    actor = actor_of(request)
    agent = get_agent(handle, actor=actor, role=Role.EDITOR)
    member = actions.get_member(agent, pk, actor=actor)
    form = MemberEditForm(request.POST or None, actor, member)
    if form.is_valid():
        with refusals_shown_on(form):
            messages.success(request, f"Saved {actions.update_member(member, form.changes(), actor=actor).email}.")
            return redirect(_users_tab(agent))
    return _show(request, agent, "form", member.email, form=form, member=member)


def import_users(request: HttpRequest, handle: str) -> HttpResponse:
    actor = actor_of(request)
    agent = get_agent(handle, actor=actor, role=Role.EDITOR)
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        with refusals_shown_on(form):
            imported = import_members(agent, form.contents(), actor=actor, encoding=form.cleaned_data["encoding"])
            results = sorted(imported.results, key=lambda result: result.status != "invalid")
            counts = Counter(result.status for result in results)
            return _show(request, agent, "imported", "Import", results=results, counts=counts, notes=imported.notes)
    limits = {"max_rows": actions.MAX_ROWS, "max_passwords": actions.MAX_PASSWORDS}
    return _show(request, agent, "import", "Import users", form=form, **limits)


class GroupForm(forms.Form):
    name = forms.CharField(label="New group")


def group_list(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    rows, form = groups.groups_of(actor), GroupForm(request.POST or None)
    if "delete" in request.POST:
        group = groups.get_group(request.POST["delete"], actor=actor)
        groups.delete_group(group, actor=actor)
        messages.success(request, f"Deleted {group.name}.")
        return redirect(request.path)
    if form.is_valid():
        with refusals_shown_on(form):
            messages.success(request, f"Created {groups.create_group(form.cleaned_data, actor=actor).name}.")
            return redirect(request.path)
    return render_page(request, "console/members/groups.html", "Groups", {"form": form, "page": page_of(request, rows)})


urlpatterns = [
    path("admin/groups/", console_view(group_list), name="groups"),
    path("admin/users/<str:handle>/add/", console_view(add_user), name="add_user"),
    path("admin/users/<str:handle>/import/", console_view(import_users), name="import_users"),
    path("admin/users/<str:handle>/<int:pk>/", console_view(edit_user), name="edit_user"),
]
