"""Who is behind a socket: the browser's origin, and the operator of its session cookie."""

from typing import Any

from django.conf import settings
from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from agents.errors import Unauthenticated
from agents.models import Person
from agents.people.access import Actor, announce_access_change
from agents.process import sql
from channels_app.website.origins import Origin, parse_origin

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def is_own_page(origin: Origin, *, host: str) -> bool:
    """A browser sends cookies with any site's socket, so only the origin tells our pages from others."""
    public = parse_origin(settings.PUBLIC_URL)
    # A page in plain HTTP is not ours where we are served over HTTPS: anyone on the network can write one.
    schemes = ["https"] if public and public.scheme == "https" and origin.host not in _LOOPBACK else ["http", "https"]
    return origin in (public, *(parse_origin(f"{scheme}://{host}") for scheme in schemes))


class SignIn:
    __slots__ = ("_person_id", "_verified", "session_key")

    def __init__(self, session_key: str) -> None:
        self.session_key = session_key if session_key.isalnum() else ""
        self._person_id = 0
        self._verified = ""  # the password hash that the session was found to match

    def identify(self) -> Actor:
        """One query, as long as the password stays the same."""
        if not self._person_id:
            self._verify()
        row = sql.one(
            "SELECT p.email, p.is_superuser, p.password FROM django_session s, agents_person p"
            " WHERE s.session_key = %s AND s.expire_date > %s AND p.id = %s AND p.is_active AND p.is_staff",
            self.session_key,
            sql.timestamp(timezone.now()),
            self._person_id,
        )
        if row is None or row[2] != self._verified:
            raise _signed_out()
        return Actor(self._person_id, row[0], bool(row[1]), "console")

    def _verify(self) -> None:
        session = SessionStore(self.session_key)
        person = Person.objects.filter(pk=session.get(SESSION_KEY, 0)).first()
        if person is None or not constant_time_compare(
            session.get(HASH_SESSION_KEY, ""), person.get_session_auth_hash()
        ):
            raise _signed_out()
        self._person_id, self._verified = person.pk, person.password


def _signed_out() -> Unauthenticated:
    return Unauthenticated("You are signed out.")


# A socket that only listens asks nothing, so it must be told. Django's own sign-out signal comes too early for that:
# the session still exists.
@receiver(post_delete, sender=Session)
def _session_ended(instance: Session, **signal: Any) -> None:
    if person_id := instance.get_decoded().get(SESSION_KEY):
        announce_access_change(int(person_id))


@receiver(post_save, sender=Person)
def _person_changed(instance: Person, created: bool, **signal: Any) -> None:
    if not created:
        announce_access_change(instance.pk)
