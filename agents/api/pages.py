"""Lists, a page at a time. A cursor names a row, so rows that come and go meanwhile shift nothing."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from django.core.signing import BadSignature, Signer
from django.db.models import QuerySet
from msgspec import Meta
from rest_framework.exceptions import NotFound
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request

from agents.errors import Invalid
from agents.sign_in.hosts import configured_origin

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
        # DRF puts the position straight into a query, so only one that this kind of list gave may come back.
        self.signer = Signer(salt=f"cursor {rows.model._meta.label} {ordering}")

    def answer(self, request: Request, show: Callable[[Any], Any]) -> Page[Any]:
        """Leaves out the rows for which `show` gives None."""
        shown = map(show, self.paginate_queryset(self.rows, request) or ())
        if origin := configured_origin(request.path_info):
            self.base_url = origin + request.get_full_path()
        return Page([item for item in shown if item is not None], self.get_next_link())

    def encode_cursor(self, cursor: Cursor) -> str:
        position = None if cursor.position is None else self.signer.sign(str(cursor.position))
        return super().encode_cursor(cursor._replace(position=position))  # type: ignore[arg-type]

    def decode_cursor(self, request: Request) -> Cursor | None:
        try:
            cursor = super().decode_cursor(request)
            if cursor is None or cursor.position is None:
                return cursor
            return cursor._replace(position=self.signer.unsign(str(cursor.position)))  # type: ignore[arg-type]
        except (NotFound, BadSignature):
            raise Invalid.field("cursor", "Must be the one that `next` gave.") from None
