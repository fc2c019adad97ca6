import threading
import uuid

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from playwright.sync_api import expect

from agents.models import Usage
from agents.people.operators import set_roles
from agents.providers.actions import create_provider
from sessions_app.models import Conversation, Event
from tests.support.console import Operator
from tests.support.fake_model import fail, say

LIST = "/admin/sessions_app/conversation/"
TABS = ("transcript", "events", "calls")
STEP = {"type": "step", "text": "Looking.", "calls": [{"id": "a", "name": "lookup", "arguments": '{"pin": 4711}'}]}
RUNS = [
    {"type": "tool", "call_id": "a", "name": "lookup", "status": "running"},
    {"type": "tool", "call_id": "a", "name": "lookup", "status": "succeeded", "result": "the ledger row"},
]


def asked(text):
    return {"type": "message", "text": text}


def done(text, status="completed", **fields):
    return {"type": "done", "status": status, "text": text, **fields}


def store(agent, *log, **columns):
    """A conversation with this log. An event is of the newest message's turn unless it comes as (turn, event)."""
    now = timezone.now()
    row = {"version": 1, "channel": "api", "status": "completed", "title": log[0]["text"], "last_seq": len(log)}
    conversation = Conversation.objects.create(
        id=uuid.uuid4().hex, agent=agent, created_at=now, updated_at=now, **row | columns
    )
    newest = 0
    for seq, entry in enumerate(log, 1):
        turn, data = entry if isinstance(entry, tuple) else (None, entry)
        newest = seq if data["type"] == "message" else newest
        Event.objects.create(conversation=conversation, seq=seq, turn=turn or newest, data=data, created_at=now)
    return conversation


def page_of(conversation):
    return f"{LIST}{conversation.pk}/change/"


def found(operator, **query):
    return [row["conversation"] for row in operator.get(LIST, query).context["rows"]]


def in_order(page, *texts):
    body = page[page.index('aria-label="Views"') :]
    places = [body.index(text) for text in texts]
    return places == sorted(places)


@pytest.fixture
def admin(db):
    return Operator("admin", administrator=True)


@pytest.fixture
def agent(admin):
    return admin.agent("Support")


def with_roles(admin, agent, *roles):
    operator = Operator(uuid.uuid4().hex)
    set_roles(agent, operator.email, {"roles": list(roles)}, actor=admin.actor)
    return operator


def test_the_support_team_sees_nothing_of_the_hr_agent(admin, agent):
    hr = admin.agent("Grievances")
    secret = store(hr, asked("My salary"), done("It is 4711"), end_user_id="whistler", status="failed", unanswered=1)
    ours = store(agent, asked("My order"), done("It is late"))
    reader = with_roles(admin, agent, "transcript_reader", "editor", "inbox")
    assert found(reader) == found(reader, q="my") == [ours]
    assert reader.get(LIST).context["page"].paginator.count == 1
    searches = [{"q": words} for words in ("salary", "4711", "whistler", secret.pk)]
    for query in [*searches, {"agent": hr.pk}, {"status": "running"}]:
        assert (found(reader, **query), found(admin, **query)) == ([], [secret]), query
    assert found(reader, agent__name="Grievances", o="1", _to_field="title") == [ours]
    for page in (LIST, "/admin/", f"/admin/agents/agent/{agent.pk}/change/", "/admin/search/?s=salary"):
        assert not any(word in reader.text(page).lower() for word in ("grievances", "my salary", "whistler")), page
    for tab in TABS:
        assert reader.get(page_of(secret), {"tab": tab}).status_code == 404
    assert reader.post(f"{LIST}{secret.pk}/cancel/").status_code == 404
    assert reader.get(f"{LIST}{secret.pk}/history/").status_code == 404


def test_an_editor_sees_only_their_own_chats_also_on_the_overview(admin, agent):
    editor = with_roles(admin, agent, "editor")
    theirs = store(agent, asked("A customer's words"))
    own = store(agent, asked("Trying it out"), started_by=editor.person, channel="web")
    assert found(editor) == [own]
    assert editor.get(page_of(theirs)).status_code == 404
    overview = editor.text(f"/admin/agents/agent/{agent.pk}/change/")
    assert (page_of(own) in overview, page_of(theirs) in overview) == (True, False)


def test_an_inbox_operators_own_chat_hides_arguments_results_and_causes(admin, agent):
    operator = with_roles(admin, agent, "inbox")
    failed = done("", "failed", code="provider_error", notice="Sorry.", error="Vendor is down")
    log = [asked("Hi"), STEP, *RUNS, {"type": "future", "what": "rule text"}, failed]
    conversation = store(agent, *log, started_by=operator.person, channel="web")
    for tab in TABS:
        page = operator.text(page_of(conversation), tab=tab)
        assert page.count("lookup") == 1
        assert not any(hidden in page for hidden in ("&quot;pin", "ledger row", "Vendor is down", "rule text"))
    assert found(operator, q="Looking") == []


def test_the_list_filters_and_makes_no_query_per_row(admin, agent):
    web = store(agent, asked("退货政策"), done("100% sure"), channel="web", started_by=admin.person)
    failed = store(agent, asked("Two"), status="failed")
    for query in ({"channel": "web"}, {"q": "退货"}, {"q": "0%"}, {"q": "admin@"}, {"status": "completed"}):
        assert found(admin, **query) == [web], query
    assert found(admin, status="failed", agent=agent.pk) == [failed]
    with CaptureQueriesContext(connection) as few:
        admin.text(LIST)
    expected = len(few)
    for number in range(60):
        store(agent, asked(f"More {number}"), started_by=admin.person)
    with CaptureQueriesContext(connection) as many:
        assert len(found(admin)) == 50
    assert len(many) == expected
    assert found(admin, page=2)[-1] == web


def test_the_transcript_has_each_message_then_its_steps_and_reply(admin, agent):
    first_turn = [(1, event) for event in (STEP, *RUNS, done("Looking.\n\nFound it."))]
    page = admin.text(page_of(store(agent, asked("First?"), asked("Second?"), *first_turn, done("Second answer"))))
    assert in_order(page, "First?", "Looking.", "lookup", "4711", "ledger row", "Found it.", "Second?", "Second answer")
    assert page.count("Looking.") == 1


def test_an_unknown_event_is_shown_as_inert_text(admin, agent):
    future = {"type": "handover", "to": "<script>x</script>", "replay": {"signature": "opaque"}}
    conversation = store(agent, asked("Hi"), future, done("Bye"))
    for tab in ("transcript", "events"):
        page = admin.text(page_of(conversation), tab=tab)
        assert in_order(page, "handover", "&lt;script&gt;x", "Bye")
        assert "opaque" not in page


def test_model_calls_come_from_the_ledger_with_estimates_marked(admin, agent):
    conversation, other = store(agent, asked("Hi")), store(agent, asked("Other"))
    for owner, tokens, estimated in ((conversation, 1200, False), (conversation, 34, True), (other, 9, True)):
        Usage.objects.create(
            agent=agent, conversation_id=owner.pk, input_tokens=tokens, output_tokens=5, estimated=estimated
        )
    page = admin.text(page_of(conversation), tab="calls")
    assert "1,234 in, 10 out" in page
    assert page.count(">Estimated<") == 1


def test_a_failure_links_to_fixes_that_the_reader_may_use(admin, agent):
    _, blamed = (create_provider({"name": name, "kind": "demo"}, actor=admin.actor) for name in ("Demo", "Demo 2"))
    failed = done("", "failed", code="provider_error", error="Demo 2 answered HTTP 401.")
    conversation = store(agent, asked("Hi"), failed, status="failed")
    links = [link for _, link in admin.get(page_of(conversation)).context["exchanges"][0].fixes]
    assert links[0] == f"/admin/agents/provider/{blamed.pk}/change/"
    assert [admin.get(link).status_code for link in links] == [200] * 3
    page = with_roles(admin, agent, "transcript_reader").text(page_of(conversation))
    assert "Demo 2 answered HTTP 401." in page
    assert not any(link in page for link in links)


@pytest.mark.parametrize("code", ["preprocessor_failed", "guardrail_unavailable", "agent_disabled"])
def test_other_failures_lead_to_pages_that_exist(admin, agent, code):
    conversation = store(agent, asked("Hi"), done("", "failed", code=code))
    fixes = admin.get(page_of(conversation)).context["exchanges"][0].fixes
    assert {admin.get(link).status_code for _, link in fixes} == {200}


def test_a_guardrail_is_shown_where_it_acted(admin, agent):
    broken = {"type": "guardrail", "stage": "reply", "rule": 2, "text": "No prices."}
    page = admin.text(page_of(store(agent, asked("How much?"), broken, done("I cannot say.", "blocked"))))
    assert in_order(page, "How much?", "The reply broke rule 2. No prices.", "I cannot say.", "Blocked")


def test_long_logs_are_paged_with_nothing_left_out(admin, agent):
    conversation = store(agent, *(event for turn in range(60) for event in (asked(f"Q{turn}"), done(f"A{turn}"))))

    def pages(tab, key, count):
        return [admin.get(page_of(conversation), {"tab": tab, "page": n + 1}).context[key] for n in range(count)]

    replies = [exchange.done["text"] for page in pages("transcript", "exchanges", 3) for exchange in page]
    assert replies == [f"A{turn}" for turn in range(60)]
    assert [event["seq"] for page in pages("events", "events", 2) for event in page] == list(range(1, 121))


def test_a_reader_cannot_cancel(admin, agent):
    conversation = store(agent, asked("Hi"), unanswered=1)
    reader = with_roles(admin, agent, "transcript_reader")
    assert "Cancel the turn" not in reader.text(page_of(conversation))
    assert reader.post(f"{LIST}{conversation.pk}/cancel/").status_code == 403
    assert not Conversation.objects.get().cancel_requested


def test_a_real_conversation_is_inert_shows_its_failure_and_can_be_cancelled(server, api, model, page, sign_in):
    agent = api.agent(model, tools={"allowed": ["current_time"]})
    conversation, never = api.conversation(agent), threading.Event()
    hostile = f'<img src=x onerror="document.title=1"> [go](javascript:alert(1)) ![leak]({model.origin}/leak.png)'
    model.script(say(calls=[("a", "current_time", {})]), say(f"**Bold** {hostile}"), fail(400, hostile))
    api.say(conversation, hostile)
    api.say(conversation, "Again")
    model.script(say("Partly", never))
    stream = api.open_stream(conversation, "Slowly")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    sign_in(page, server, api.operator(administrator=True))
    page.goto(f"{server.url}{LIST}?agent={agent}")
    page.get_by_role("link", name="<img src=x").click()

    expect(page.locator(".rt-prose strong")).to_have_text("Bold")
    page.get_by_text("current_time", exact=True).click()
    expect(page.get_by_text("Result", exact=True)).to_be_visible()
    expect(page.locator(".rt-notice.danger")).to_contain_text("answered HTTP 400: <img src=x")
    expect(page.locator('main img, main a[href^="javascript"]')).to_have_count(0)
    assert all(url.startswith(server.url) for url in requested)

    page.get_by_role("button", name="Cancel the turn").click()
    expect(page.get_by_role("complementary", name="About this")).to_contain_text("Cancelled")
    stream.close()
    never.set()


def test_the_page_follows_a_running_turn(server, api, model, page, sign_in):
    conversation, finish = api.conversation(api.agent(model)), threading.Event()
    model.script(say(finish, "All *done*"))
    stream = api.open_stream(conversation, "Hi")
    sign_in(page, server, api.operator(administrator=True))
    page.goto(f"{server.url}{LIST}{conversation}/change/")
    expect(page.get_by_text("No reply yet")).to_be_visible()
    finish.set()
    expect(page.locator(".rt-prose em")).to_have_text("done")
    stream.close()
