"""The `admission` section of an agent: who becomes its user by signing in, without having been added."""

from collections.abc import Iterable
from typing import Annotated

from django.core.exceptions import ValidationError
from django.core.validators import DomainNameValidator
from django.db import transaction
from msgspec import Meta

from agents.errors import Invalid
from agents.extensions import Section
from agents.members.addresses import PUBLIC_MAIL_DOMAINS, clean_email, clean_name
from agents.models import Agent, Member
from agents.parsing import Input
from agents.patches import Json
from agents.people.access import lock_agent

Entries = Annotated[list[Annotated[str, Meta(max_length=253)]], Meta(max_length=100)]


class Admission(Input):
    email_domains: Entries = []
    openid_groups: Entries = []

    def __post_init__(self) -> None:
        domains = (domain.strip().removeprefix("@").rstrip(".").lower() for domain in self.email_domains)
        self.email_domains = list(dict.fromkeys(filter(None, domains)))
        self.openid_groups = list(dict.fromkeys(filter(None, map(str.strip, self.openid_groups))))


ADMISSION = Section("admission", Admission, Admission, versioned=False)


def check_admission(document: Json) -> None:
    field = "admission.email_domains"
    for domain in ADMISSION.read(document).email_domains:
        if domain in PUBLIC_MAIL_DOMAINS:
            raise Invalid.field(field, f"Anyone can get an address at {domain}. Add those people one by one.")
        try:
            DomainNameValidator(accept_idna=False)(domain)
        except ValidationError:
            raise Invalid.field(
                field, f"{domain!r} is not a domain such as acme.com. List each subdomain, in its ASCII form."
            ) from None


def _rules(email_domains: Iterable[str], openid_groups: Iterable[str]) -> list[str]:
    """In the form that `Member.admitted_by` has."""
    return [f"email_domain:{name}" for name in email_domains] + [f"openid_group:{name}" for name in openid_groups]


def still_admitted(admitted_by: str, agent_settings: Json) -> bool:
    if not admitted_by:
        return True
    admission = ADMISSION.read(agent_settings)
    return admitted_by in _rules(admission.email_domains, admission.openid_groups)


@transaction.atomic
def member_for_sso(
    agent: Agent, *, verified_email: str, display_name: str, openid_groups: Iterable[str]
) -> Member | None:
    """The user whom a provider has vouched for, or None if this agent does not let them in."""
    try:
        email = clean_email(verified_email)
    except Invalid:
        return None
    agent = lock_agent(agent)
    member = agent.members.filter(email=email).first()
    if member and not (member.enabled and member.admitted_by):
        return member if member.enabled else None
    claimed = _rules([email.rpartition("@")[2]], openid_groups)
    rule = next((rule for rule in claimed if still_admitted(rule, agent.settings)), None)
    if rule is None:
        return None
    if member is None:
        name = clean_name(display_name)[:200]
        return agent.members.create(email=email, display_name=name, admitted_by=rule)
    member.admitted_by = rule
    member.save(update_fields=["admitted_by"])
    return member
