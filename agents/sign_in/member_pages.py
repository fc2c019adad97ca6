"""The pages where an agent's users sign in and out."""

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from agents.models import Agent
from agents.sign_in.members import sign_member_out


def sign_in(request: HttpRequest, handle: str) -> HttpResponse:
    return redirect_to_login(request.path.removesuffix("/sign-in"))


@require_POST
def sign_out(request: HttpRequest, handle: str) -> HttpResponse:
    agent = get_object_or_404(Agent, handles=handle)
    sign_member_out(request, agent.id)
    return redirect("member_sign_in", agent.slug)
