from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from agents.providers.ledger import UNCOUNTED_PURPOSES
from tests.support.ledger import spend
from tests.support.rest import Rest

AGENT, QUOTA = "/api/agents/support", "/api/agents/support/quota"
MONTHLY = {"limit_tokens": 1000, "period_days": 30}


def test_an_agent_starts_with_no_quota(root):
    assert root.refusal("GET", QUOTA) == root.refusal("POST", f"{QUOTA}/reset") == (404, "no_quota")
    assert root.request("DELETE", QUOTA).status_code == 204


def test_a_new_quota_begins_now_and_publishes_no_version(root):
    spend("support", 500)
    before = timezone.now()
    status = root.call("PUT", QUOTA, MONTHLY)
    start, end = (datetime.fromisoformat(status[key]) for key in ("period_start", "period_end"))
    assert before <= start == end - timedelta(days=30)
    assert (status["limit_tokens"], status["used_tokens"], status["user_daily_tokens"]) == (1000, 0, None)
    assert root.get(QUOTA) == status
    assert root.get(AGENT)["version"] == 1


def test_an_answer_can_be_sent_back_whole_but_cannot_set_the_count(root):
    root.call("PUT", QUOTA, MONTHLY | {"user_daily_tokens": 50})
    spend("support", 30, 12)
    status = root.get(QUOTA)
    assert status["used_tokens"] == 42
    assert root.call("PUT", QUOTA, status) == root.call("PUT", QUOTA, status | {"used_tokens": 0}) == status


def test_an_earlier_start_counts_what_was_used_since(root):
    now = timezone.now()
    spend("support", 1, at=now - timedelta(days=11))
    spend("support", 20, at=now - timedelta(days=9))
    assert root.call("PUT", QUOTA, MONTHLY | {"starts_at": (now - timedelta(days=40)).isoformat()})["used_tokens"] == 20
    assert root.call("PUT", QUOTA, MONTHLY | {"limit_tokens": 5})["used_tokens"] == 20


def test_a_start_with_no_offset_is_in_the_deployments_zone(root, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    status = root.call("PUT", QUOTA, MONTHLY | {"starts_at": "2024-01-01T09:00:00"})
    assert status["starts_at"] == "2024-01-01T00:00:00Z"


def test_only_the_agents_own_work_counts(root):
    root.call("PUT", QUOTA, MONTHLY)
    root.agent("Other")
    spend("other", 700)
    for purpose in ["chat", "guardrail", "compaction", "job", *UNCOUNTED_PURPOSES]:
        spend("support", 10, 1, purpose=purpose)
    assert root.get(QUOTA)["used_tokens"] == root.call("PUT", QUOTA, MONTHLY)["used_tokens"] == 44
    assert {"test", "brain", "embedding", "web", "image"} < set(root.column(f"{AGENT}/usage", "purpose"))


def test_usage_stays_after_reset_and_remove(root):
    first = root.call("PUT", QUOTA, MONTHLY)
    spend("support", 990, 10)
    usage = root.rows(f"{AGENT}/usage")
    status = root.post(f"{QUOTA}/reset")
    assert (status["used_tokens"], status["limit_tokens"]) == (0, 1000)
    assert status["period_start"] > first["period_start"]
    root.call("DELETE", QUOTA)
    assert root.refusal("GET", QUOTA) == (404, "no_quota")
    assert root.rows(f"{AGENT}/usage") == usage != []
    assert root.column(f"{AGENT}/changes", "action")[:3] == ["quota.removed", "quota.reset", "quota.set"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("limit_tokens", 0),
        ("limit_tokens", None),
        ("limit_tokens", 10**19),
        ("period_days", 0),
        ("period_days", 1.5),
        ("period_days", 3661),
        ("starts_at", "tomorrow"),
        ("starts_at", "0001-01-01T00:00:00+23:59"),
        ("user_daily_tokens", -1),
        ("limit", 5),
    ],
)
def test_bad_input_names_its_field_and_changes_nothing(root, field, value):
    status = root.call("PUT", QUOTA, MONTHLY)
    assert root.refusal("PUT", QUOTA, MONTHLY | {field: value})[::2] == (400, field)
    assert root.get(QUOTA) == status


def test_a_quota_is_for_the_agents_editors(root):
    root.call("PUT", QUOTA, MONTHLY)
    stranger, reader = Rest.operator("x@example.com"), root.colleague("a@example.com", AGENT, "transcript_reader")
    for method, path in [("GET", QUOTA), ("PUT", QUOTA), ("DELETE", QUOTA), ("POST", f"{QUOTA}/reset")]:
        assert stranger.refusal(method, path, MONTHLY)[0] == 404
        assert reader.refusal(method, path, MONTHLY)[0] == 403
    assert root.colleague("e@example.com", AGENT, "editor").post(f"{QUOTA}/reset")["used_tokens"] == 0
