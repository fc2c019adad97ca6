"""Who sees what in the inbox, by REST and in the console."""

import re

import pytest
from playwright.sync_api import expect

from agents.models import Role, RoleGrant
from sessions_app.handoff.inbox import call_owner
from tests.sessions_app.handoff.test_turns import ASK_FOR_PERSON, ESCALATE, REASON, act, state
from tests.support.console import Operator
from tests.support.rest import Rest

HELLO = (1, {"type": "message", "text": "Hello"})


@pytest.fixture
def root(db):
    root = Rest.operator("root@example.com", administrator=True)
    root.agent("Support")
    root.agent("Sales")
    return root


def taken(root, agent):
    conversation = root.stored_conversation(agent, HELLO)
    act(root, conversation, "take-over")
    return conversation


def console_operator(name, role):
    operator = Operator(name)
    RoleGrant.objects.create(person=operator.person, agent_id="support", role=role)
    return operator


def test_the_inbox_role_reads_a_conversation_only_while_it_is_in_its_inbox(root):
    ada = root.colleague("ada@example.com", "/api/agents/support", "inbox")
    hers, private, foreign = taken(root, "support"), root.stored_conversation("support", HELLO), taken(root, "sales")
    assert ada.column("/api/inbox", "id") == ada.column("/api/conversations", "id") == [hers]
    assert ada.refusal("GET", "/api/inbox?agent=sales") == (404, "agent_not_found")
    assert ada.column("/api/inbox?handoff=waiting", "id") == []
    assert ada.column("/api/inbox", "operator") == [root.email]
    act(ada, hers, "reply", {"text": "Hi"})
    assert ada.column("/api/inbox", "operator") == [ada.email]
    assert ada.rows(f"/api/conversations/{hers}/messages")[1]["by_person"]
    act(ada, hers, "hand-back")
    for conversation in (hers, private, foreign):
        for call in ("GET ", "GET /messages", "GET /events", "POST /take-over", "POST /reply", "POST /hand-back"):
            method, _, path = call.partition(" ")
            assert ada.refusal(method, f"/api/conversations/{conversation}{path}", {"text": "Hi"})[0] == 404
    assert ada.rows("/api/inbox") == ada.rows("/api/conversations") == []


def test_reading_transcripts_gives_no_part_in_a_handoff(root):
    reader = root.colleague("ada@example.com", "/api/agents/support", "transcript_reader")
    path = f"/api/conversations/{taken(root, 'support')}"
    assert reader.rows("/api/inbox") == []
    for action in ("take-over", "reply", "hand-back", "contact"):
        assert reader.refusal("POST", f"{path}/{action}", {"text": "Hi"}) == (403, "forbidden")


def test_a_late_retry_of_a_reply_neither_sends_nor_takes_over_again(root):
    conversation = root.stored_conversation("support", HELLO)
    path, key = f"/api/conversations/{conversation}/reply", {"Idempotency-Key": "k"}
    assert root.refusal("POST", path, {"text": " "}) == (400, "invalid", "text")
    assert state(root, conversation) == ""
    first = root.call("POST", path, {"text": "Hi"}, headers=key)
    act(root, conversation, "hand-back")
    assert root.call("POST", path, {"text": "Hi"}, headers=key) == first
    assert root.refusal("POST", path, {"text": "Other"}, headers=key) == (409, "idempotency_key_reused")
    assert state(root, conversation) == ""


def test_the_console_shows_the_inbox_only_to_those_with_the_role(root):
    ada, editor = console_operator("ada", Role.INBOX), console_operator("eve", Role.EDITOR)
    hers, foreign = taken(root, "support"), taken(root, "sales")
    assert 'href="/admin/inbox/"' in ada.text("/admin/")
    assert 'href="/admin/inbox/"' not in editor.text("/admin/")
    assert editor.get("/admin/inbox/").status_code == editor.get("/admin/inbox/news/").status_code == 403
    news = ada.get("/admin/inbox/news/", {"open": foreign}).json()
    assert (hers in news["list"], foreign in news["list"], news["gone"], "lines" in news) == (True, False, True, False)
    assert ada.get("/admin/inbox/news/", {"stamp": news["stamp"], "open": hers, "seq": 2}).json() == {}
    assert ada.get("/admin/inbox/news/", {"seq": "9" * 30}).status_code == 400
    for action in ("take-over", "reply", "hand-back"):
        assert ada.post(f"/admin/inbox/{foreign}/{action}/", {"text": "Hi"}).status_code == 404


def test_the_conversation_page_takes_over_and_a_notification_leads_to_the_inbox(root):
    owner = Operator("owner")
    root.patch("/api/agents/support", {"owner": owner.email})
    conversation = root.stored_conversation("support", HELLO)
    page, in_inbox = f"/admin/sessions_app/conversation/{conversation}/change/", f"/admin/inbox/{conversation}/"
    assert f'action="{in_inbox}take-over/"' in owner.text(page)
    assert owner.post(f"{in_inbox}take-over/").url == in_inbox
    owner.post(f"{in_inbox}reply/", {"text": "On <b>it</b>"})
    call_owner("support", conversation, "Someone is waiting")
    [link] = re.findall(r'href="([^"]+)">Open the conversation', owner.text("/admin/agents/notification/"))
    assert owner.get(link).url == in_inbox
    owner.post(f"{in_inbox}hand-back/")
    shown = owner.get(link).text
    lines = [f"{owner.email} took over", "On &lt;b&gt;it", f"{owner.email} handed back"]
    assert sorted(lines, key=shown.index) == lines


def test_the_config_panel_sets_the_wait_and_says_whether_the_agent_can_escalate(root):
    editor, page = console_operator("eve", Role.EDITOR), "/admin/agents/agent/support/config/handoff/"
    assert "tool is not allowed" in editor.text(page)
    form = {"panel": "handoff", "seen": '{"handoff": {"wait_seconds": 300}}'}
    assert editor.post(page, form | {"handoff.wait_seconds": 0}).status_code != 302
    assert editor.post(page, form | {"handoff.wait_seconds": 60}).status_code == 302
    agent = root.get("/api/agents/support")
    assert (agent["handoff"], agent["version"]) == ({"wait_seconds": 60}, 1)
    root.patch("/api/agents/support", {"tools": ESCALATE})
    assert "tool is allowed" in editor.text(page)


def test_an_operator_answers_in_the_live_inbox(server, api, model, page, sign_in):
    agent, email = api.agent(model, tools=ESCALATE), api.operator()
    api.call("PUT", f"/api/agents/{agent}/roles/{email}", {"roles": ["inbox"]})
    sign_in(page, server, email)
    page.goto(f"{server.url}/admin/inbox/")
    expect(page.get_by_text("Nobody is waiting")).to_be_visible()
    conversation = api.conversation(agent)
    model.script(ASK_FOR_PERSON)
    api.say(conversation, "A person, please")
    expect(page).to_have_title(re.compile(r"^\(1\) Inbox"))
    expect(page.locator('#nav-sidebar a[href="/admin/inbox/"]')).to_contain_text("1")
    expect(page.locator("time[data-since]")).to_have_text(re.compile(r"\d+ s"))
    page.get_by_role("region", name="Waiting for a person").get_by_text(REASON).click()

    log, box, send = page.get_by_role("log"), page.get_by_label("Your reply"), page.get_by_role("button", name="Send")
    hostile = f'<img src=x onerror="alert(1)"> [go](javascript:alert(1)) ![leak]({model.origin}/leak.png)'
    api.say(conversation, hostile)
    expect(log).to_contain_text(hostile)
    page.get_by_role("button", name="Take over").click()
    expect(page.get_by_text("With you", exact=True)).to_be_visible()
    expect(page).to_have_title(re.compile("^Inbox"))
    box.fill(f"**Hello** {hostile}")
    send.dblclick()
    expect(log.locator("strong")).to_have_text("Hello")
    expect(page.locator('main img, main a[href^="javascript"]')).to_have_count(0)

    # The server stores this one, but its answer is lost.
    page.route("**/reply/", lambda route: (route.fetch(), route.abort()), times=1)
    box.fill("Refunded")
    box.press("Enter")
    expect(page.locator("#problem")).to_contain_text("cannot be reached")
    page.reload()
    expect(box).to_have_value("Refunded")
    send.click()
    expect(box).to_have_value("")
    assert [each["text"][:8] for each in api.events(conversation, "operator_message")] == ["**Hello*", "Refunded"]

    box.fill("One more thing")
    page.get_by_role("button", name="Hand back").click()
    expect(page.get_by_text("not in your inbox")).to_be_visible()
    expect(log).to_be_empty()
    expect(box).to_have_value("One more thing")
    assert state(api, conversation) == ""
