"""Lists, a page at a time. A cursor names a row, so rows that come and go meanwhile shift nothing."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from msgspec import Meta
from rest_framework.exceptions import NotFound
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request

from agents.errors import Invalid
from agents.parsing import check_storable

T = TypeVar("T")


class Page(msgspec.Struct, Generic[T]):
    results: list[T]
    next: Annotated[str | None, Meta(description="The address of the next page, or null on the last.")]


class PageQuery(msgspec.Struct):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    cursor: Annotated[str, Meta(description="Comes with `next`. Never make one up.")] = ""


class Pager(CursorPagination):
    def __init__(self, rows: QuerySet[Any], ordering: tuple[str, ...], limit: int) -> None:
        self.rows, self.ordering, self.page_size = rows, ordering, limit

    def answer(self, request: Request, show: Callable[[Any], Any]) -> Page[Any]:
        """Leaves out the rows for which `show` gives None."""
        shown = map(show, self.paginate_queryset(self.rows, request) or ())
        if settings.PUBLIC_URL:
            self.base_url = settings.PUBLIC_URL + request.get_full_path()
        return Page([item for item in shown if item is not None], self.get_next_link())

    def decode_cursor(self, request: Request) -> Cursor | None:
        try:
            cursor = super().decode_cursor(request)
            if cursor and cursor.position is not None:
                check_storable(cursor.position)
                self.rows.model._meta.get_field(self.ordering[0].lstrip("-")).to_python(cursor.position)
        except (NotFound, Invalid, ValidationError):
            raise Invalid.field("cursor", "Must be the one that `next` gave.") from None
        return cursor
