"""Tells an operator what the injection scan found in what they have just saved."""

from django.contrib import messages
from django.http import HttpRequest

from agents.document import document_of
from agents.extensions import injection_findings
from agents.models import Agent
from agents.patches import Json

_MOST_LISTED = 5


def warn_of_findings(request: HttpRequest, saved: Agent, *, before: Json | None = None) -> None:
    known = set(injection_findings(before)) if before else set()
    if new := [found for found in injection_findings(document_of(saved)) if found not in known]:
        listed = [f"{each.document}, line {each.line}: “{each.excerpt}” ({each.label})." for each in new[:_MOST_LISTED]]
        more = f" And {len(new) - _MOST_LISTED:,} more." if len(new) > _MOST_LISTED else ""
        messages.warning(request, f"Your text is kept, but the model will not get this. {' '.join(listed)}{more}")
