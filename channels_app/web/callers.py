"""Who is in a chat, and whether they still may be. Everything here runs on a database thread."""

import hashlib
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore

from agents.errors import Unauthenticated
from agents.models import Member, Person
from agents.people.access import Actor, Asker, EndUser, no_such_agent
from agents.sign_in.members import MemberSignIn, current_member, member_in_session
from channels_app.web.frames import Hello
from channels_app.web.sign_in import SignIn
from channels_app.website.entrance import Entrance, framed_entrance
from channels_app.website.origins import Origin
from channels_app.website.site import Site, find_site
from channels_app.website.user_tokens import invalid_token, read_user_token

_VISITOR_SECRET = re.compile(r"[\w-]{43}", re.ASCII)

Proof = SignIn | MemberSignIn | Entrance


@dataclass(slots=True)
class Caller:
    site: Site  # as it was when they were last identified
    asker: Asker
    name: str
    proof: Proof
    visitor_secret: str = ""

    @property
    def kind(self) -> str:
        return self.asker.kind if isinstance(self.asker, EndUser) else "operator"

    @property
    def signing_secret(self) -> str:
        """The encrypted one that vouched for a named user."""
        return self.site.encrypted_signing_secret if self.kind == "named" else ""

    def identify(self) -> Asker:
        """Raises a Refusal once their access has ended."""
        self.site, operator = check_proof(self.site.agent.id, self.proof, self.signing_secret)
        self.asker = operator or self.asker
        return self.asker


def check_proof(agent_id: str, proof: Proof, signing_secret: str) -> tuple[Site, Actor | None]:
    """The site, and the operator if it is one, as they are now."""
    site = find_site(agent_id)
    if isinstance(proof, Entrance):
        site = proof.check(site)
        if signing_secret and signing_secret != site.encrypted_signing_secret:
            raise invalid_token("The signing secret has changed")
    elif site is None:
        raise no_such_agent(agent_id)
    elif isinstance(proof, MemberSignIn):
        current_member(proof, site.agent.settings)
    else:
        return site, _with_role(proof.identify(), site)
    return site, None


def caller_of_socket(handle: str, hello: Hello, *, origin: Origin, is_own_page: bool, session_key: str) -> Caller:
    """A cookie counts only on our own page, when no other site frames it."""
    site = find_site(handle)
    if hello.key is not None or not is_own_page:
        entrance = Entrance(origin, hello.key or "", is_own_origin=is_own_page)
    elif hello.frame_ticket:
        entrance = framed_entrance(hello.frame_ticket, site.agent.id if site else "")
    elif not hello.user_token and (caller := signed_in_caller(handle, site, session_key)):
        return caller
    else:
        entrance = Entrance()
    site = entrance.check(site)
    if hello.user_token:
        user = read_user_token(hello.user_token, site)
        return Caller(site, EndUser(site.agent.id, "named", user.sub), user.name or "", entrance)
    secret = hello.visitor if hello.visitor and _VISITOR_SECRET.fullmatch(hello.visitor) else secrets.token_urlsafe(32)
    digest = hashlib.sha256(f"{site.agent.id} {secret}".encode()).hexdigest()[:32]
    return Caller(site, EndUser(site.agent.id, "visitor", digest), "", entrance, secret)


def signed_in_caller(handle: str, site: Site | None, session_key: str) -> Caller | None:
    """The member or else the operator of a session. An operator with no role is a visitor, where those may come."""
    if not session_key.isalnum():
        return None
    session = SessionStore(session_key).load()
    if site and (sign_in := member_in_session(session, site.agent.id)):
        with suppress(Unauthenticated, Member.DoesNotExist):
            user, member = current_member(sign_in, site.agent.settings), Member.objects.get(pk=sign_in.member_id)
            return Caller(site, user, member.display_name or member.email, sign_in)
    if SESSION_KEY not in session:
        return None
    operator = SignIn(session_key)
    try:
        actor = operator.identify()
    except Unauthenticated:
        return None
    if site and actor.roles_on(site.agent.id, site.agent.owner_id):
        return Caller(site, actor, Person.objects.get(pk=actor.person_id).display_name or actor.email, operator)
    if site and site.is_public:
        return None
    raise no_such_agent(handle)


def _with_role(actor: Actor, site: Site) -> Actor:
    if not actor.roles_on(site.agent.id, site.agent.owner_id):
        raise no_such_agent(site.agent.id)
    return actor
