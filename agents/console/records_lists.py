"""What the lists of providers, people, records and conversations share: their admin class, filters and pages."""

from collections.abc import Iterable
from typing import Any, TypeVar

from django import forms
from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.urls import URLPattern

from agents.console.base import ConsoleAdmin
from agents.errors import NotFound

M = TypeVar("M", bound=Model)

ROWS_PER_PAGE = 50


class PagesAdmin(ConsoleAdmin):
    """Has only the pages in `routes`. Django's own would show every column, digests and secrets too."""

    def get_urls(self) -> list[URLPattern]:
        return self.routes()


def page_of(request: HttpRequest, rows: QuerySet[Any, Any], size: int = ROWS_PER_PAGE) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def row_of(rows: QuerySet[M], pk: int) -> M:
    row = rows.filter(pk=pk).first()
    if row is None:
        raise NotFound(f"There is no such {rows.model._meta.verbose_name}.")
    return row


class Filters(forms.Form):
    """Shown by console/records/filters.html. A subclass adds its choices and says what the search matches."""

    q = forms.CharField(label="Search", required=False, max_length=200, widget=forms.SearchInput)

    def offer(self, name: str, label: str, choices: Iterable[tuple[str, str]]) -> None:
        self.fields[name] = forms.ChoiceField(label=label, choices=[("", "All"), *choices], required=False)

    def apply(self, rows: QuerySet[M]) -> QuerySet[M]:
        if not self.is_valid():
            return rows.none()
        for name, value in self.cleaned_data.items():
            if value:
                rows = self.narrow(rows, name, value)
        return rows

    def narrow(self, rows: QuerySet[M], name: str, value: str) -> QuerySet[M]:
        return rows.filter(**{name: value})
