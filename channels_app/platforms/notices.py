"""What a sender is told when their message gets no turn."""

from agents.errors import Refusal
from agents.notifications import notify_owner
from channels_app.platforms.models import Approval
from channels_app.platforms.routing import Route

MAX_PENDING = 500  # for one agent, so that strangers cannot fill the database


def for_refusal(refusal: Refusal) -> str:
    if refusal.code == "agent_disabled":
        return "This agent is stopped, so it cannot answer now."
    return f"I could not take that message. {' '.join(refusal.fields.values()) or refusal.message}"


def for_stranger(route: Route) -> str:
    """Also puts them on the agent's pending list, where its rule has one."""
    if route.verdict == "outsider":
        return "Sorry, I can only talk to full members of this workspace."
    if route.verdict == "blocked":
        return ""
    assert route.sender
    agent = route.rule.agent
    waiting = agent.approvals.filter(state=Approval.State.PENDING).count()
    if waiting >= MAX_PENDING:
        return ""
    if Approval.objects.get_or_create(agent=agent, sender=route.sender)[1] and not waiting:
        notify_owner(agent.pk, f"Someone on {route.connection.name} is waiting to be approved, on the Channels tab.")
    return "I can talk to you once an operator has approved you. Please write again then."
