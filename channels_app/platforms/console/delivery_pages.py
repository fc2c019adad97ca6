"""The Deliveries page, and the Resend that every page posts to."""

from typing import Any

from django.contrib import messages
from django.db.models import Case, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from agents.console.base import actor_of, render_page
from agents.console.records_lists import Filters, page_of
from agents.errors import Conflict
from agents.models import Role
from agents.people.access import Actor, agents_of
from channels_app.platforms.console.showing import shown_deliveries
from channels_app.platforms.models import Delivery
from channels_app.platforms.second_tries import UNDELIVERED, deliveries_of, resend


class DeliveryFilters(Filters):
    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        self.fields["q"].widget.attrs["placeholder"] = "Cause or chat id"
        names = deliveries_of(actor).order_by("connection__name").values_list("connection__name", flat=True)
        self.offer("state", "State", Delivery.State.choices)
        self.offer("connection", "Connection", [(name, name) for name in names.distinct()])
        self.offer("agent", "Agent", agents_of(actor, Role.EDITOR).order_by("name").values_list("id", "name"))

    def narrow(self, rows: QuerySet[Any], name: str, value: str) -> QuerySet[Any]:
        if name == "q":  # never the text, which not everyone here may read
            return rows.filter(error__icontains=value) | rows.filter(place__chat__icontains=value)
        return super().narrow(rows, "connection__name" if name == "connection" else name, value)


def delivery_list(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    filters = DeliveryFilters(request.GET, actor)
    undelivered_first = Case(When(state__in=UNDELIVERED, then=0), default=1)
    page = page_of(request, filters.apply(deliveries_of(actor)).order_by(undelivered_first, "-id"))
    context = {"filters": filters, "page": page, "rows": shown_deliveries(page, actor)}
    return render_page(request, "console/platforms/deliveries.html", "Deliveries", context)


@require_POST
def resend_delivery(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        resend(pk, actor=actor_of(request))
        messages.success(request, "It is being sent again.")
    except Conflict:
        messages.info(request, "It has been resent already.")
    back = request.POST.get("next", "")
    is_here = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return redirect(back if is_here else "platforms:deliveries")
