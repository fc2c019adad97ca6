import pytest
from django.contrib.auth.hashers import check_password
from django.db import connection

from agents.members import actions
from agents.members.admission import member_for_sso, still_admitted
from agents.models import Agent, Member
from agents.people.access import access_changed

SECRET = "correct horse battery"


def test_a_user_belongs_to_one_agent_in_any_letter_case_and_the_password_is_write_only(root, agent):
    ada = root.post(f"{agent}/users", {"email": " Ada@Example.COM ", "password": SECRET})
    assert (ada["email"], ada["has_password"]) == ("ada@example.com", True)
    assert root.get(f"{agent}/users/ADA@example.com") == ada
    assert root.refusal("POST", f"{agent}/users", {"email": "ADA@example.com"}) == (409, "email_taken", "email")
    other = root.agent("Other")
    assert root.refusal("GET", f"{other}/users/{ada['id']}") == (404, "user_not_found")
    assert not root.post(f"{other}/users", {"email": "ada@example.com"})["has_password"]
    stored = Member.objects.get(pk=ada["id"]).password
    assert check_password(SECRET, stored)
    shown = str([root.rows(f"{agent}/users"), root.rows("/api/changes")])
    assert SECRET not in shown
    assert stored not in shown
    assert not root.patch(f"{agent}/users/{ada['id']}", {"password": ""})["has_password"]


def test_a_bad_row_loses_no_other(root, agent):
    root.post("/api/groups", {"name": "Finance"})
    rows = [
        {"email": "a@example.com", "groups": ["finance"]},
        {"email": "nonsense"},
        {"email": "A@example.com", "password": SECRET},
        {"email": "b@example.com", "password": "short"},
        {"email": "c@example.com", "groups": ["Nowhere"]},
        7,
        {"email": "d@example.com", "display_name": "\0"},
        {"email": "c@example.com"},
    ]
    results = root.post(f"{agent}/users", rows)["results"]
    assert [(each["status"], *each.get("error", {}).get("fields", ())) for each in results] == [
        ("created",),
        ("invalid", "email"),
        ("exists",),
        ("invalid", "password"),
        ("invalid", "groups"),
        ("invalid", "body"),
        ("invalid", "display_name"),
        ("created",),
    ]
    stored = [(user["email"], user["groups"], user["has_password"]) for user in root.rows(f"{agent}/users?limit=1")]
    assert stored == [("a@example.com", ["Finance"], False), ("c@example.com", [], False)]
    assert root.column(f"{agent}/users?q=FIN", "email") == ["a@example.com"]


def test_lists_have_limits(root, agent):
    rows = [{"email": f"u{number}@example.com"} for number in range(actions.MAX_ROWS + 1)]
    assert root.refusal("POST", f"{agent}/users", rows) == (413, "too_large")
    assert root.refusal("POST", f"{agent}/users", [row | {"password": SECRET} for row in rows[:101]])[0] == 413
    assert root.post(f"{agent}/users", rows[1:])["created"] == Member.objects.count() == actions.MAX_ROWS


def test_passwords_are_hashed_outside_any_transaction(root, agent, monkeypatch):
    depths, outside = [], len(connection.atomic_blocks)
    monkeypatch.setattr(actions, "make_password", lambda password: depths.append(len(connection.atomic_blocks)) or "x")
    root.post(f"{agent}/users", [{"email": "a@example.com", "password": SECRET}])
    root.patch(f"{agent}/users/a@example.com", {"password": SECRET})
    assert depths == [outside, outside]


def test_credentials_need_the_transcript_reader_role_and_groups_their_permission(root, agent):
    root.post("/api/groups", {"name": "Finance"})
    editor = root.colleague("editor@example.com", agent, "editor")
    reader = root.colleague("reader@example.com", agent, "transcript_reader")
    both = root.colleague("both@example.com", agent, "editor", "transcript_reader")
    inbox = root.colleague("inbox@example.com", agent, "inbox")
    ada = f"{agent}/users/{editor.post(f'{agent}/users', {'email': 'ada@example.com', 'password': SECRET})['id']}"
    editor.patch(ada, {"email": "ADA@example.com", "display_name": "Ada", "groups": []})
    for change in ({"password": SECRET}, {"password": ""}, {"email": "editor@example.com"}):
        assert editor.refusal("PATCH", ada, change)[0] == 403
    assert reader.refusal("PATCH", ada, {"enabled": False})[0] == reader.refusal("DELETE", ada)[0] == 403
    assert inbox.refusal("GET", ada)[0] == 403
    both.patch(ada, {"email": "ada2@example.com", "password": SECRET})
    assert both.refusal("PATCH", ada, {"groups": ["Finance"], "display_name": "Lost"})[0] == 403
    assert both.refusal("POST", f"{agent}/users", {"email": "x@example.com", "groups": ["Finance"]})[0] == 403
    assert both.refusal("GET", "/api/groups")[0] == both.refusal("DELETE", "/api/groups/Finance")[0] == 403
    assert root.patch(ada, {"groups": ["Finance"]})["display_name"] == "Ada"
    assert both.refusal("PATCH", ada, {"email": "both@example.com"})[0] == 403
    assert both.refusal("PATCH", ada, {"groups": []})[0] == both.refusal("PATCH", ada, {"password": SECRET})[0] == 403
    assert both.refusal("POST", f"{ada}/password-link", {})[0] == both.refusal("POST", f"{ada}/link-code")[0] == 403
    root.patch("/api/operators/both@example.com", {"permissions": ["manage_groups"]})
    assert both.patch(ada, {"email": "ada3@example.com"})["groups"] == ["Finance"]
    assert both.get("/api/groups/finance") == {"name": "Finance", "user_count": 1}
    assert both.refusal("POST", "/api/groups", {"name": "FINANCE"})[0] == 409
    both.call("DELETE", "/api/groups/Finance")
    assert root.get(ada)["groups"] == []


@pytest.mark.parametrize("change", [{"enabled": False}, {"password": SECRET}, {"email": "b@example.com"}, None])
def test_open_streams_hear_of_a_withdrawal(root, agent, change, django_capture_on_commit_callbacks):
    user, heard = root.post(f"{agent}/users", {"email": "a@example.com"}), []

    def listen(participant, agent_id, **signal):
        heard.append((participant, agent_id))

    access_changed.connect(listen)
    with django_capture_on_commit_callbacks(execute=True):
        root.call("PATCH" if change else "DELETE", f"{agent}/users/{user['id']}", change)
    assert heard == [(f"member:{user['id']}", "support")]


def sso(email, *groups):
    return member_for_sso(Agent.objects.get(), verified_email=email, display_name="A\0da", openid_groups=groups)


def test_a_rule_admits_exactly_its_domain_or_group_for_as_long_as_it_holds(root, agent):
    saved = root.patch(agent, {"admission": {"email_domains": ["@ACME.com", "acme.com"], "openid_groups": ["staff"]}})
    assert (saved["admission"]["email_domains"], saved["version"]) == (["acme.com"], 1)
    assert [sso(f"a@{domain}") for domain in ("eu.acme.com", "notacme.com", "acme.com.example")] == [None] * 3
    ada, bob = sso("Ada@Acme.com"), sso("bob@example.com", "other", "staff")
    assert (ada.email, ada.display_name, sso("ada@acme.com")) == ("ada@acme.com", "Ada", ada)
    assert sso("bob@example.com", "other") is None
    root.patch(f"{agent}/users/{bob.pk}", {"enabled": False})
    assert sso("bob@example.com", "staff") is None
    assert still_admitted(ada.admitted_by, Agent.objects.get().settings)
    root.patch(agent, {"admission": {"email_domains": []}})
    assert not still_admitted(ada.admitted_by, Agent.objects.get().settings)
    assert sso("ada@acme.com") is None
    root.patch(f"{agent}/users/{ada.pk}", {"admitted_by": ""})
    assert sso("ada@acme.com") == ada


@pytest.mark.parametrize("domain", ["@GMail.com", "gmail.com.", "*.acme.com", "com", "a@acme.com", "https://acme.com"])
def test_public_providers_and_what_is_no_domain_are_refused(root, agent, domain):
    refusal = root.refusal("PATCH", agent, {"admission": {"email_domains": [domain]}})
    assert refusal == (400, "invalid", "admission.email_domains")
