import pytest

from agents.actions import update_agent
from agents.models import Agent, ApiToken, Change, Person
from agents.notifications import notify_owner
from agents.people.access import Actor
from tests.support.api import PASSWORD
from tests.support.rest import Rest

FORBIDDEN = (403, "forbidden")


def test_an_operator_is_created_and_changed_and_the_password_never_shown(root):
    created = root.post("/api/operators", {"email": " Ada@Example.com", "password": PASSWORD})
    assert created == root.get("/api/operators/ADA@example.com")
    changed = root.patch("/api/operators/ada@example.com", {**created, "permissions": ["create_agents"]})
    assert changed == {**created, "permissions": ["create_agents"]}
    assert Person.objects.get(email="ada@example.com").check_password(PASSWORD)
    assert PASSWORD not in str([root.rows("/api/operators"), list(Change.objects.values())])
    assert root.refusal("POST", "/api/operators", {"email": "ada@example.com"}) == (409, "email_taken", "email")
    assert root.refusal("POST", "/api/operators", {"email": "b@example.com", "password": "x"})[2] == "password"


def test_an_email_that_grows_too_long_in_lower_case_is_refused(root):
    email = "a" * 60 + "@" + ("İ" * 30 + ".") * 4 + "com"
    assert root.refusal("POST", "/api/operators", {"email": email}) == (400, "invalid", "email")


def test_an_administrator_cannot_lock_themselves_out(root):
    for field in ("active", "administrator"):
        assert root.refusal("PATCH", f"/api/operators/{root.email}", {field: False}) == (400, "invalid", field)


def test_a_token_carries_its_holders_present_permissions(root):
    ada = Rest.operator("ada@example.com")
    assert ada.get("/api/me")["permissions"] == []
    assert ada.refusal("POST", "/api/agents", {"name": "Mine"}) == FORBIDDEN
    root.patch("/api/operators/ada@example.com", {"permissions": ["create_agents"]})
    assert ada.get(ada.agent("Mine"))["owner"] == ada.email
    assert ada.refusal("POST", "/api/providers", {"name": "p", "kind": "demo"}) == FORBIDDEN
    root.patch("/api/operators/ada@example.com", {"active": False})
    assert ada.refusal("GET", "/api/me") == (401, "unauthenticated")


def test_a_token_is_shown_once_stored_hashed_and_dead_when_revoked(root):
    created = root.post("/api/tokens", {"name": "CI"})
    secret = created.pop("token")
    assert root.rows("/api/tokens")[0] == created
    assert secret not in str([list(ApiToken.objects.values()), list(Change.objects.values())])
    assert Rest(secret).get("/api/me")["email"] == root.email
    assert root.request("DELETE", f"/api/tokens/{created['id']}").status_code == 204
    assert Rest(secret).refusal("GET", "/api/me") == (401, "unauthenticated")


def test_an_operator_has_no_hold_on_others_tokens_or_agents(root, agent):
    ada = Rest.operator("ada@example.com")
    assert ada.column("/api/tokens", "holder") == [ada.email]
    assert ada.refusal("DELETE", f"/api/tokens/{root.rows('/api/tokens')[-1]['id']}")[0] == 404
    assert ada.refusal("POST", "/api/tokens", {"name": "x", "chat_agents": ["support"]})[2] == "chat_agents"
    assert ada.rows("/api/agents") == []
    assert ada.refusal("GET", agent) == (404, "agent_not_found")


def test_an_editor_edits_but_cannot_raise_their_own_access(root, agent):
    editor = root.colleague("ed@example.com", agent, "editor")
    assert editor.patch(agent, {"soul": "Kind", "enabled": False})["version"] == 2
    for method, path, body in [
        ("PUT", f"{agent}/roles/{editor.email}", {"roles": ["editor", "transcript_reader"]}),
        ("PATCH", agent, {"owner": editor.email}),
        ("PATCH", f"/api/operators/{editor.email}", {"administrator": True}),
        ("POST", "/api/operators", {"email": "new@example.com", "administrator": True}),
        ("GET", "/api/operators", None),
        ("GET", f"/api/operators/{root.email}", None),
        ("DELETE", agent, None),
    ]:
        assert editor.refusal(method, path, body) == FORBIDDEN, path
    assert root.rows(f"{agent}/roles") == [{"email": editor.email, "roles": ["editor"]}]


@pytest.mark.parametrize("role", ["inbox", "transcript_reader"])
def test_other_roles_change_nothing(root, agent, role):
    reader = root.colleague("reader@example.com", agent, role)
    assert reader.column("/api/agents", "id") == ["support"]
    assert reader.refusal("PATCH", agent, {"soul": "x"}) == FORBIDDEN
    for tail in ("start", "stop", "scale", "versions/1/restore"):
        assert reader.refusal("POST", f"{agent}/{tail}", {}) == FORBIDDEN
    assert root.call("PUT", f"{agent}/roles/{reader.email}", {"roles": []}) == {"email": reader.email, "roles": []}
    assert reader.refusal("GET", agent)[0] == 404


def test_each_change_says_who_made_it_and_how(root, agent):
    editor = root.colleague("ed@example.com", agent, "editor")
    editor.patch(agent, {"soul": "A private text"})
    editor.patch(agent, {"soul": "A private text"})
    at_the_console = Actor.of(Person.objects.get(email=root.email), "console")
    update_agent(Agent.objects.get(), {"enabled": False}, actor=at_the_console)
    root.agent("HR")
    changes = editor.rows(f"{agent}/changes")
    assert [(change["action"], change["author"], change["via"]) for change in changes] == [
        ("agent.stopped", root.email, "console"),
        ("agent.updated", editor.email, "api"),
        ("roles.set", root.email, "api"),
        ("agent.created", root.email, "api"),
    ]
    assert changes[1]["detail"] == {"changed": ["soul"], "version": 2}
    assert "hr" in root.column("/api/changes", "agent_id")
    assert "hr" not in editor.column("/api/changes", "agent_id")


def test_a_notification_is_its_recipients_alone(root, agent):
    other = Rest.operator("other@example.com", administrator=True)
    path = f"/api/notifications/{notify_owner('support', 'Check the refund').pk}/read"
    assert other.rows("/api/notifications") == []
    assert other.refusal("POST", path)[0] == 404
    assert root.column("/api/notifications?unread=true", "text") == ["Check the refund"]
    assert root.post(path)["read_at"]
    assert root.rows("/api/notifications?unread=true") == []
    assert len(root.rows("/api/notifications")) == 1
