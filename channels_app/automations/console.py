"""The console's pages for automations."""

import json
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from agents.console.base import actor_of, console_view, refusals_shown_on, render_page
from agents.console.records_lists import page_of
from agents.errors import Conflict, Invalid
from agents.patches import Json
from channels_app.automations import definitions, runs
from channels_app.automations.api import automation_json
from channels_app.automations.forms import AutomationForm, SampleForm
from channels_app.automations.models import Automation, AutomationRun

_TABS = {"runs": "Runs", "webhook": "Webhook", "preview": "Preview", "edit": "Definition"}


def _show(request: HttpRequest, automation: Automation, template: str, tab: str = "", **context: Any) -> HttpResponse:
    tabs = [(title, reverse(f"automations:{name}", args=[automation.pk]), name) for name, title in _TABS.items()]
    context |= {"automation": automation_json(automation, request), "agent": automation.agent}
    context |= {"tabs": tabs, "tab": tab or template, "crumbs": [("Automations", reverse("automations:list"))]}
    return render_page(request, f"console/automations/{template}.html", automation.name, context)


def _whole_run(request: HttpRequest, run: AutomationRun) -> Json:
    shown = runs.run_json(run) | runs.contents_of(run, actor=actor_of(request))
    payload = None if shown["payload"] is None else json.dumps(shown["payload"], indent=2, ensure_ascii=False)
    return shown | {"payload": payload, "unfinished": shown["state"] in runs.UNFINISHED, "erased": not run.payload}


def automation_list(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    page = page_of(request, definitions.automations_of(actor))
    rows = [(each, each.current(), runs.history_of(each, actor=actor).first()) for each in page]
    shown = [(each, revision, last and runs.run_json(last)) for each, revision, last in rows]
    return render_page(request, "console/automations/list.html", "Automations", {"page": page, "rows": shown})


def add(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    form = AutomationForm(request.POST or None, actor, {"agent": request.GET.get("agent")})
    if form.is_valid():
        with refusals_shown_on(form):
            automation, secret = definitions.create_automation(form.definition(), actor=actor)
            return _show(request, automation, "webhook", secret=secret)
    context = {"form": form, "crumbs": [("Automations", reverse("automations:list"))]}
    return render_page(request, "console/automations/add.html", "New automation", context)


def edit(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request)
    automation = definitions.get_automation(pk, actor=actor)
    form = AutomationForm(request.POST or None, actor, definitions.definition_json(automation.current()))
    if form.is_valid():
        with refusals_shown_on(form):
            saved = definitions.update_automation(pk, form.definition(), actor=actor)
            changed = saved.revision != automation.revision
            messages.success(request, f"Saved as revision {saved.revision}." if changed else "Nothing changed.")
            return redirect(request.path)
    page = page_of(request, definitions.revisions_of(automation, actor=actor))
    revisions = [(each, json.dumps(each.filters["fields"], ensure_ascii=False)) for each in page]
    return _show(request, automation, "edit", form=form, page=page, revisions=revisions)


def webhook(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request)
    secret = definitions.rotate_secret(pk, actor=actor) if request.method == "POST" else ""
    return _show(request, definitions.get_automation(pk, actor=actor), "webhook", secret=secret)


@require_POST
def switch(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        definitions.update_automation(pk, {"enabled": "on" in request.POST}, actor=actor_of(request))
    except Invalid as refusal:
        messages.error(request, " ".join(refusal.fields.values()))
    return redirect("automations:runs", pk)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    definitions.delete_automation(pk, actor=actor_of(request))
    messages.success(request, "Deleted the automation.")
    return redirect("automations:list")


def run_list(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request)
    automation = definitions.get_automation(pk, actor=actor)
    page = page_of(request, runs.history_of(automation, actor=actor))
    shown = [runs.run_json(run) for run in page]
    live = any(run["state"] in runs.UNFINISHED for run in shown)
    return _show(request, automation, "runs", page=page, runs=shown, live=live, kept_days=runs.KEPT.days)


def run_page(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    actor = actor_of(request)
    automation = definitions.get_automation(pk, actor=actor)
    if request.method == "POST":
        try:
            number = runs.rerun(pk, number, actor=actor).pk
        except Conflict as refusal:
            messages.error(request, refusal.message)
        return redirect("automations:run", pk, number)
    run = _whole_run(request, runs.get_run(automation, number, actor=actor))
    return _show(request, automation, "run", "runs", run=run)


def preview(request: HttpRequest, pk: int, number: int | None = None) -> HttpResponse:
    actor = actor_of(request)
    automation = definitions.get_automation(pk, actor=actor)
    run = None if number is None else _whole_run(request, runs.get_run(automation, number, actor=actor))
    form = SampleForm(request.POST or None, initial=run)
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect("automations:preview", pk, runs.preview(pk, form.cleaned_data, actor=actor).pk)
    return _show(request, automation, "preview", form=form, run=run)


app_name = "automations"
urlpatterns = [
    path("", console_view(automation_list), name="list"),
    path("add/", console_view(add), name="add"),
    path("<int:pk>/", console_view(run_list), name="runs"),
    path("<int:pk>/runs/<int:number>/", console_view(run_page), name="run"),
    path("<int:pk>/webhook/", console_view(webhook), name="webhook"),
    path("<int:pk>/preview/", console_view(preview), name="preview"),
    path("<int:pk>/preview/<int:number>/", console_view(preview), name="preview"),
    path("<int:pk>/edit/", console_view(edit), name="edit"),
    path("<int:pk>/switch/", console_view(switch), name="switch"),
    path("<int:pk>/delete/", console_view(delete), name="delete"),
]
