import pytest

from agents.actions import stop_agent
from agents.models import Notification
from agents.notifications import notify_owner
from agents.people.access import Actor
from tests.support.console import Operator

CHANGES, NOTIFICATIONS = "/admin/agents/change/", "/admin/agents/notification/"


@pytest.fixture
def support(db):
    return Operator("support", permissions=["create_agents"])


@pytest.fixture
def hr(db):
    return Operator("people-team", permissions=["create_agents"])


def actions(operator, **query):
    return [row["change"].action for row in operator.get(CHANGES, query).context["rows"]]


def test_changes_are_filtered_by_who_how_what_and_agent(support, hr):
    stop_agent(support.agent("Refunds"), actor=Actor.of(support.person, "api"))
    hr.agent("Layoffs")
    admin = Operator("admin", administrator=True)
    assert actions(admin) == ["agent.created", "agent.stopped", "agent.created"]
    assert actions(admin, via="api") == actions(admin, action="agent.stopped") == ["agent.stopped"]
    assert actions(admin, author=hr.email) == actions(admin, agent_id="layoffs") == ["agent.created"]
    assert actions(admin, q="REFUND", via="console") == ["agent.created"]
    assert actions(admin, q="\0") == actions(admin, via="pigeon") == []
    assert len(actions(admin, page="nonsense")) == 3


def test_changes_to_other_agents_are_in_no_row_or_filter(support, hr):
    support.agent("Refunds")
    hr.agent("Layoffs")
    page = support.text(CHANGES)
    assert "refunds" in page
    assert "layoffs" not in page
    assert hr.email not in page
    assert actions(support, agent_id="layoffs") == actions(support, q="layoffs") == []


def test_notifications_are_private_inert_and_linked(support, hr):
    notification = notify_owner(hr.agent("Layoffs").pk, "Check <img src=x>", conversation_id="abc123")
    page = hr.text(NOTIFICATIONS)
    assert "Check &lt;img src=x&gt;" in page
    assert "/admin/sessions_app/conversation/abc123/change/" in page
    assert "Layoffs" not in support.text(NOTIFICATIONS)
    assert support.post(f"{NOTIFICATIONS}{notification.pk}/read/").status_code == 404
    support.post(f"{NOTIFICATIONS}{notification.pk}/read-up-to/")
    assert Notification.objects.get().read_at is None


def test_marking_all_read_spares_what_came_later(hr):
    agent = hr.agent("Leave")
    first, second, third = (notify_owner(agent.pk, text) for text in "abc")
    hr.post(f"{NOTIFICATIONS}{second.pk}/read/")
    assert list(Notification.objects.filter(read_at=None)) == [third, first]
    hr.post(f"{NOTIFICATIONS}{second.pk}/read-up-to/")
    assert list(Notification.objects.filter(read_at=None)) == [third]
