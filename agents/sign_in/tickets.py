"""Secrets that expire and can be withdrawn. The database holds only their digests."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agents.models import Ticket


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue(purpose: str, lifetime: timedelta, *, holder: str = "", **data: Any) -> tuple[str, Ticket]:
    now, secret = timezone.now(), secrets.token_urlsafe(32)
    Ticket.objects.filter(expires_at__lte=now).delete()
    return secret, Ticket.objects.create(
        digest=digest_of(secret), purpose=purpose, holder=holder, data=data, expires_at=now + lifetime
    )


def live(*purposes: str) -> QuerySet[Ticket]:
    return Ticket.objects.filter(purpose__in=purposes, expires_at__gt=timezone.now())


def matching(secret: str, *purposes: str) -> QuerySet[Ticket]:
    return live(*purposes).filter(digest=digest_of(secret))


def use_up(secret: str, *purposes: str) -> Ticket | None:
    """Of several callers at once, only one gets the ticket."""
    found = matching(secret, *purposes)
    ticket = found.first()
    return ticket if ticket and found.delete()[0] else None
