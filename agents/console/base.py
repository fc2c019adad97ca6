"""What every console page shares. A page only parses, calls an action and shows the result or the refusal."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, path
from unfold.admin import ModelAdmin

from agents.avatars import policy_sources
from agents.errors import Forbidden, NotFound, Refusal
from agents.models import Person
from agents.people.access import Actor

View = Callable[..., HttpResponse]

_REFUSAL_TITLES = {403: "You cannot open this", 404: "Not found"}


def actor_of(request: HttpRequest) -> Actor:
    if not isinstance(request.user, Person):
        raise Forbidden("Sign in first.")
    return Actor.of(request.user, "console")


def render_page(
    request: HttpRequest, template: str, title: str, context: dict[str, Any] | None = None, *, status: int = 200
) -> HttpResponse:
    """Renders a template that extends console/base.html. `crumbs` in the context lists (title, link) parents."""
    shell = {**admin.site.each_context(request), "title": title}
    return render(request, template, shell | (context or {}), status=status)


def console_view(view: View) -> View:
    """Requires a signed-in operator, and answers a refusal with a page, or with JSON for a script that asks for it."""

    @wraps(view)
    def answer(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return view(request, *args, **kwargs)
        except Refusal as refusal:
            if request.headers.get("Accept") == "application/json":
                return JsonResponse(refusal.as_json(), status=refusal.status)
            title = _REFUSAL_TITLES.get(refusal.status, "That did not work")
            return render_page(request, "console/refused.html", title, {"refusal": refusal}, status=refusal.status)

    return admin.site.admin_view(answer)


def add_refusal(form: forms.BaseForm, refusal: Refusal, *, prefix: str = "") -> None:
    """Puts each problem beside the field that is named after its dotted path, less `prefix`, or else above the form."""
    if not refusal.fields:
        form.add_error(None, refusal.message)
    for dotted, problem in refusal.fields.items():
        name = dotted.removeprefix(prefix).partition("[")[0]
        if name in form.fields:
            form.add_error(name, problem)
        else:
            form.add_error(None, f"{dotted}: {problem}")


@contextmanager
def refusals_shown_on(form: forms.BaseForm, *, prefix: str = "") -> Iterator[None]:
    """Wrap the action and the redirect in it. After a refusal, the code below it shows the form again."""
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except Refusal as refusal:
        add_refusal(form, refusal, prefix=prefix)


def allow_images(response: HttpResponse, urls: Iterable[str]) -> HttpResponse:
    """Lets this one page load images from the origins of these addresses."""
    origins = {source for url in urls for source in policy_sources(url)}
    response._csp_update = {"img-src": sorted(origins)}  # type: ignore[attr-defined]  # what csp_update() sets
    return response


class ConsoleAdmin(ModelAdmin):
    """Django's list of a model, without Django's own ways of writing to it.

    Say who may open it in `allows`, narrow `get_queryset`, and add pages that call actions in `routes`.
    """

    actions = None

    def allows(self, actor: Actor) -> bool:
        return True

    def routes(self) -> list[URLPattern]:
        return []

    def route(self, pattern: str, view: View, name: str) -> URLPattern:
        """A page under the model's address, reversed as admin:APP_MODEL_NAME."""

        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            if not self.has_view_permission(request):
                raise Forbidden("Your account does not have access to this page. Ask an administrator.")
            return view(request, *args, **kwargs)

        return path(pattern, console_view(guarded), name=f"{self.opts.app_label}_{self.opts.model_name}_{name}")

    def get_urls(self) -> list[URLPattern]:
        """Django's list and read-only page serve only where `routes` has none of that name."""
        own = self.routes()
        stock = [
            self.route("", self.changelist_view, "changelist"),
            self.route("<str:object_id>/change/", self.change_view, "change"),
        ]
        return own + [route for route in stock if route.name not in {each.name for each in own}]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(request.user.is_active and request.user.is_staff) and self.allows(actor_of(request))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        raise PermissionDenied

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        raise PermissionDenied
