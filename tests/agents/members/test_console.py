import json
from pathlib import Path

from playwright.sync_api import expect

from agents.members.actions import add_member
from agents.people.operators import set_roles
from tests.support.api import unique
from tests.support.console import Operator


def test_an_editor_edits_a_user_but_not_how_they_sign_in(db):
    owner, editor = Operator("owner", permissions=["create_agents"]), Operator("editor")
    agent = owner.agent("Support")
    set_roles(agent, editor.email, {"roles": ["editor"]}, actor=owner.actor)
    member = add_member(agent, {"email": "ada@example.com"}, actor=owner.actor)
    typed = {"email": "editor@example.com", "password": "correct horse battery", "display_name": "<b>Ada</b>"}
    assert editor.post(f"/admin/users/support/{member.pk}/", typed).status_code == 302
    member.refresh_from_db()
    assert (member.email, member.password, member.display_name) == ("ada@example.com", "", "<b>Ada</b>")
    tab = "/admin/agents/agent/support/users/"
    assert "&lt;b&gt;Ada" in editor.text(tab)
    assert "Export their" not in editor.text(tab)
    assert "ada@example.com" not in editor.text(tab, q="bob")
    assert editor.post(tab, {"panel": "privacy", "by": "user", "who": member.pk}).status_code == 403
    assert editor.get("/admin/groups/").status_code == 403
    assert "Delete user" not in editor.text(tab)
    set_roles(agent, editor.email, {"roles": ["editor", "transcript_reader"]}, actor=owner.actor)
    assert "Delete user" in editor.text(tab)


def test_users_groups_and_privacy_in_a_browser(server, api, model, page, sign_in):
    agent, group = api.agent(model), unique("Finance")
    conversation = api.conversation(agent)
    api.say(conversation, "My locker is 4711")
    sign_in(page, server, api.operator(administrator=True))
    tab = f"{server.url}/admin/agents/agent/{agent}/users/"

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    page.get_by_role("link", name="Groups").click()
    page.get_by_label("New group").fill(group)
    press("Create group")
    expect(page.get_by_role("rowheader", name=group)).to_be_visible()

    page.goto(tab)
    page.get_by_role("link", name="Add user").click()
    page.get_by_label("Email").fill("Ada@Example.com")
    page.get_by_label(group).check()
    press("Add user")
    expect(page.get_by_text("Added ada@example.com.")).to_be_visible()

    page.goto(tab)
    page.get_by_role("link", name="Import CSV").click()
    rows = b"Email;Name\nada@example.com;A\nbob@example.com;Bob Ray\ncy@example.com;Cy Young\noops;O\n"
    page.get_by_label("CSV file").set_input_files({"name": "u.csv", "mimeType": "text/csv", "buffer": rows})
    press("Import")
    expect(page.get_by_text("2 added, 1 already there, 1 not added.")).to_be_visible()

    page.goto(tab)
    page.get_by_label("Email domains").fill("@Acme.com, acme.org")
    press("Save rules")
    expect(page.get_by_label("Email domains")).to_have_value("acme.com\nacme.org")
    press("Manage bob@example.com")
    press("Disable")
    press("Manage cy@example.com")
    press("Delete user")
    press("Delete user and conversations")
    expect(page.get_by_text("Deleted cy@example.com")).to_be_visible()
    users = [
        (user["email"], user["enabled"], user["groups"]) for user in api.get(f"/api/agents/{agent}/users")["results"]
    ]
    assert users == [("ada@example.com", True, [group]), ("bob@example.com", False, [])]

    page.goto(f"{server.url}/admin/sessions_app/conversation/{conversation}/change/")
    with page.expect_download() as download:
        press("Export their conversations")
    assert json.loads(Path(download.value.path()).read_bytes())["conversations"][0]["title"] == "My locker is 4711"
    press("Erase their conversations")
    expect(page.get_by_text("Erase 1 conversation of named:user-1?")).to_be_visible()
    press("Erase for good")
    expect(page.get_by_text("Erased 1 conversation.")).to_be_visible()

    page.goto(f"{server.url}/admin/agents/agent/{agent}/config/retention/")
    page.get_by_label("idle days").fill("30")
    press("Save")
    expect(page.get_by_text("0 conversations will be deleted")).to_be_visible()
    press("Shorten the period")
    expect(page.get_by_label("idle days")).to_have_value("30")
