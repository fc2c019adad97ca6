import pytest

from tests.support.fake_model import say
from tests.support.rest import Rest

CALL = {"id": "a", "name": "payroll", "arguments": '{"who": "Ada"}'}
LOG = [
    (1, {"type": "message", "text": "What is my salary?"}),
    (2, {"type": "message", "text": "And my bonus?"}),
    (1, {"type": "step", "text": "", "calls": [CALL], "replay": {"signature": "opaque"}}),
    (1, {"type": "tool", "call_id": "a", "name": "payroll", "status": "succeeded", "result": "row 17"}),
    (1, {"type": "done", "status": "completed", "text": "Enough."}),
    (2, {"type": "done", "status": "failed", "text": "", "code": "provider_error", "error": "HTTP 500 upstream"}),
]
CALLS = [("GET", ""), ("GET", "/messages"), ("GET", "/events"), ("POST", "/cancel")]


@pytest.fixture
def root(db):
    root = Rest.operator("root@example.com", administrator=True)
    root.agent("HR")
    root.agent("Support")
    return root


@pytest.fixture
def salary(root):
    """The path of a conversation with the HR agent."""
    return f"/api/conversations/{root.stored_conversation('hr', *LOG, title='Salary', status='failed')}"


@pytest.mark.parametrize("limit", [1, 2, 100])
def test_each_reply_follows_its_message(root, salary, limit):
    assert [(line["role"], line["text"]) for line in root.rows(f"{salary}/messages?limit={limit}")] == [
        ("user", "What is my salary?"),
        ("assistant", "Enough."),
        ("user", "And my bonus?"),
    ]


def test_events_are_read_from_any_point(root, salary):
    assert root.column(f"{salary}/events?after=2&limit=3", "seq") == [3, 4, 5, 6]
    assert root.rows(f"{salary}/events?after=5")[0]["error"] == "HTTP 500 upstream"
    assert "opaque" not in str(root.rows(f"{salary}/events"))
    assert root.refusal("GET", f"{salary}/events?after=-1") == (400, "invalid", "after")


def test_a_chat_token_sees_only_public_fields(root, salary):
    site = root.chat_token("hr")
    events = site.rows(f"{salary}/events?limit=1")
    assert [event["type"] for event in events] == ["message", "message", "tool", "done", "done"]
    assert not any(hidden in str([events, site.get(salary)]) for hidden in ("Ada", "row 17", "upstream", root.email))


def test_a_chat_token_opens_neither_other_agents_conversations_nor_its_holders_own(root, salary):
    own = f"/api/conversations/{root.stored_conversation('support', channel='web')}"
    site = root.chat_token("support")
    assert {site.refusal(method, path + tail)[0] for path in (salary, own) for method, tail in CALLS} == {404}


def test_lists_filter_and_search(root, salary):
    root.stored_conversation("support", channel="web", end_user_id="u2", title="100% refund", status="completed")
    for query, titles in {
        "limit=1": ["100% refund", "Salary"],
        "agent=hr": ["Salary"],
        "status=completed": ["100% refund"],
        "channel=api": ["Salary"],
        "end_user_id=u2": ["100% refund"],
        "q=SALA": ["Salary"],
        "q=%25": ["100% refund"],
        "agent=hr&channel=web": [],
    }.items():
        assert root.column(f"/api/conversations?{query}", "title") == titles, query
    assert root.rows("/api/agents/hr/conversations") == [root.get(salary)]


@pytest.mark.parametrize("role", ["editor", "inbox", "transcript_reader"])
def test_the_support_team_cannot_reach_the_hr_agents_conversations(root, salary, role):
    root.stored_conversation("support", title="Refund")
    member = root.colleague("member@example.com", "/api/agents/support", role)
    assert member.column("/api/conversations", "title") == (["Refund"] if role == "transcript_reader" else [])
    for query in ("q=Salary", "status=failed"):
        assert member.rows(f"/api/conversations?{query}") == []
    for path in ("conversations?agent=hr", "agents/hr/conversations", "agents/hr/usage", "agents/hr/changes"):
        assert member.refusal("GET", f"/api/{path}") == (404, "agent_not_found")
    for caller in (member, member.chat_token("support")):
        assert {caller.refusal(method, salary + tail) for method, tail in CALLS} == {(404, "conversation_not_found")}


def test_on_its_own_agent_only_a_transcript_reader_reads_and_never_takes_part(root, salary):
    editor = root.colleague("editor@example.com", "/api/agents/hr", "editor", "inbox")
    reader = root.colleague("reader@example.com", "/api/agents/hr", "transcript_reader")
    assert editor.rows("/api/agents/hr/conversations") == []
    assert editor.refusal("GET", f"{salary}/messages")[0] == 404
    assert len(reader.rows(f"{salary}/events")) == len(LOG)
    assert reader.refusal("POST", f"{salary}/cancel") == (403, "forbidden")


def test_a_real_turn_shows_in_every_read_and_keeps_its_version(api, model):
    agent = api.agent(model)
    conversation = api.conversation(agent)
    api.patch(f"/api/agents/{agent}", {"soul": "Changed"})
    model.script(say("Hello."))
    api.say(conversation, "Good morning")
    shown = api.get(f"/api/conversations/{conversation}")
    assert (shown["title"], shown["status"], shown["running"], shown["version"]) == (
        "Good morning",
        "completed",
        False,
        1,
    )
    assert api.transcript(conversation) == [("user", "Good morning"), ("assistant", "Hello.")]
    assert [row["conversation_id"] for row in api.usage(agent)] == [conversation]
    assert api.post(f"/api/conversations/{conversation}/cancel") == {"cancelled": False}
    api.post(f"/api/agents/{agent}/stop")
    refused = api.request("POST", f"/api/conversations/{conversation}/messages", {"text": "Still there?"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (409, "agent_disabled")
