import re
import threading

import pytest
from playwright.sync_api import expect

from agents.actions import delete_agent, stop_agent, update_agent
from agents.document import document_of
from agents.models import Agent, Change, Deployment, Person, Provider
from agents.people.first_operator import first_operator_path
from agents.providers.actions import set_default_models
from agents.secrets import decrypt
from tests.support.api import PASSWORD
from tests.support.console import Operator
from tests.support.fake_model import fail, say

ACCOUNT = {"email": "First@Example.com", "password": PASSWORD, "repeated": PASSWORD}
LOCAL = "http://127.0.0.1:9/v1"  # only stored, never called


@pytest.fixture
def admin(db):
    return Operator("admin", administrator=True)


def connect(operator, preset="compatible", **fields):
    response = operator.send("/admin/setup/connect/", {"preset": preset, **fields})
    assert response.status_code == 200, response.text
    return response.json()["name"]


def finish(operator, provider, model="large", **fields):
    response = operator.send("/admin/setup/finish/", {"provider": provider, "model": model, **fields})
    assert response.status_code == 200, response.text
    return response.json()["chat_url"]


def test_the_link_creates_an_administrator_and_signs_them_in_once(client, db):
    link = first_operator_path()
    assert "link in the server's output" in client.get("/admin/login/").text
    assert client.post(link, ACCOUNT).url == "/admin/setup/"
    assert client.get("/admin/agents/person/").status_code == 200
    client.logout()
    for again in (client.get(link), client.post(link, ACCOUNT | {"email": "second@example.com"})):
        assert (again.status_code, "has been used" in again.text) == (404, True)
    assert list(Person.objects.values_list("email", "is_superuser")) == [("first@example.com", True)]
    assert "server's output" not in client.get("/admin/login/").text


def test_a_wrong_link_creates_nobody(client, db):
    assert "wrong or has expired" in client.post(f"{first_operator_path()}x", ACCOUNT).text
    assert not Person.objects.exists()


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ({"email": "nobody"}, "not an email address"),
        ({"password": "short", "repeated": "short"}, "too short"),
        ({"repeated": "something else entirely"}, "passwords differ"),
    ],
)
def test_a_mistake_is_named_and_does_not_use_up_the_link(client, db, typed, problem):
    link = first_operator_path()
    page = client.post(link, ACCOUNT | typed).text
    assert problem in page
    assert PASSWORD not in page
    assert client.post(link, ACCOUNT).status_code == 302


def test_running_set_up_twice_adds_nothing_and_keeps_edits(admin):
    chat = finish(admin, connect(admin, base_url=LOCAL, api_key="the-key"), context_length=9000)
    starter = Agent.objects.get()
    assert (chat, document_of(starter)["tools"]["allowed"]) == ("/chat/starter", ["current_time"])
    assert Deployment.load().default_models["primary"]["context_length"] == 9000
    update_agent(starter, {"name": "Mine", "slug": "mine"}, actor=admin.actor)
    assert finish(admin, connect(admin, base_url=f" {LOCAL}/chat/completions"), "small") == "/chat/mine"
    assert (Agent.objects.get().name, decrypt(Provider.objects.get().encrypted_secret)) == ("Mine", "the-key")
    primary = Deployment.load().default_models["primary"]
    assert (primary["model"], primary["context_length"]) == ("small", None)


def test_abandoned_attempts_leave_nothing_and_a_provider_in_use_is_never_repointed(admin):
    connect(admin, base_url="http://127.0.0.1:9/typo")
    connect(admin, "demo")
    finish(admin, connect(admin, base_url=LOCAL))
    assert connect(admin, base_url="http://127.0.0.1:9/other") == "Compatible server 2"
    assert list(Provider.objects.values_list("base_url", flat=True)) == [LOCAL, "http://127.0.0.1:9/other"]


def test_a_new_provider_does_not_inherit_options_that_it_lacks(admin):
    finish(admin, connect(admin, base_url=LOCAL))
    set_default_models({"primary": {"options": {"temperature": 1}}}, actor=admin.actor)
    finish(admin, connect(admin, "demo"), "demo")
    assert Deployment.load().default_models["primary"]["options"] == {}


def test_a_deleted_starter_is_replaced_once(admin):
    finish(admin, connect(admin, "demo"))
    delete_agent(stop_agent(Agent.objects.get(), actor=admin.actor), actor=admin.actor)
    assert finish(admin, "Demo") == finish(admin, "Demo") == "/chat/starter-2"


@pytest.mark.parametrize(
    ("step", "body", "field"),
    [
        ("connect", {"preset": "nope"}, "preset"),
        ("connect", {"preset": "compatible"}, "base_url"),
        ("connect", {"preset": "anthropic", "base_url": LOCAL}, "api_key"),
        ("finish", {"provider": "nope", "model": "m"}, "primary.provider"),
        ("finish", {"provider": "nope", "model": ""}, "model"),
    ],
)
def test_bad_input_names_its_field_and_changes_nothing(admin, step, body, field):
    response = admin.send(f"/admin/setup/{step}/", body)
    assert (response.status_code, list(response.json()["error"]["fields"])) == (400, [field])
    assert not Change.objects.exists()


@pytest.mark.parametrize("held", ["create_agents", "manage_providers"])
def test_set_up_needs_both_permissions(db, held):
    operator = Operator("half", permissions=[held])
    assert operator.get("/admin/setup/").status_code == 403
    assert operator.send("/admin/setup/connect/", {"preset": "demo"}).status_code == 403
    assert operator.send("/admin/setup/finish/", {"provider": "Demo", "model": "demo"}).status_code == 403


def follow_the_link(page, server):
    page.goto(re.search(r"http\S+/setup/\S+", server.output)[0])
    page.get_by_label("Email").fill("first@example.com")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password again").fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()


def chat(page, text):
    page.get_by_role("button", name="Start chatting").click()
    page.wait_for_url("**/chat/starter*")
    page.get_by_role("button", name="I understand").click()
    page.get_by_role("textbox").fill(text)
    page.get_by_role("button", name="Send", exact=True).click()
    return page.locator(".reply:visible .markdown")


def test_from_the_printed_link_to_a_streamed_answer(deployment, model, page):
    server, tested, streamed = deployment.serve(), threading.Event(), threading.Event()
    follow_the_link(page, server)
    page.get_by_label("Compatible server").check()
    page.get_by_label("Address").fill(f"{model.origin}/wrong")
    page.get_by_role("button", name="Connect").click()
    expect(page.get_by_text("answered HTTP 404")).to_be_visible()
    page.get_by_label("Address").fill(model.base_url)
    page.get_by_role("button", name="Connect").click()

    page.get_by_role("button", name="fake-large").click()
    expect(page.get_by_label("Context length")).to_have_value("128000")
    page.get_by_label("Model", exact=True).fill("unlisted")
    expect(page.get_by_label("Context length")).to_have_value("")
    model.script(fail(404, "No model <b>unlisted</b>"), say(tested, "Hello!"))
    page.get_by_role("button", name="Test the model").click()
    expect(page.get_by_text("No model <b>unlisted</b>")).to_be_visible()
    expect(page.get_by_role("button", name="Start chatting")).to_be_hidden()
    page.get_by_label("Model", exact=True).fill("fake-large")
    page.get_by_role("button", name="Test the model").click()
    expect(page.get_by_text("Waiting for fake-large to answer")).to_be_visible()
    tested.set()
    expect(page.get_by_text("“Hello!”")).to_be_visible()

    model.respond = lambda body: (
        say('{"violated": null}') if "response_format" in body else say("First words", streamed, ", then more.")
    )
    reply = chat(page, "Hi")
    expect(reply).to_have_text("First words")
    streamed.set()
    expect(reply).to_have_text("First words, then more.")
    asked = next(body for body in model.requests if "tools" in body)
    assert (asked["model"], asked["tools"][0]["function"]["name"]) == ("fake-large", "current_time")
    assert [provider["base_url"] for provider in server.api.get("/api/providers")["results"]] == [model.base_url]


def test_the_demo_needs_no_key_and_says_what_it_is(deployment, page):
    follow_the_link(page, deployment.serve())
    page.get_by_label("Demo").check()
    expect(page.get_by_text("not a language model, and it passes every guardrail check")).to_be_visible()
    page.get_by_role("button", name="Use the demo").click()
    expect(chat(page, "Hi")).to_contain_text("demo provider, not a language model")


def test_a_mistyped_key_never_replaces_one_that_is_in_use(admin):
    finish(admin, connect(admin, base_url=LOCAL, api_key="the-key"))
    for key in ("mistyped", "mistyped-again"):
        connect(admin, base_url=LOCAL, api_key=key)
    assert [decrypt(provider.encrypted_secret) for provider in Provider.objects.all()] == ["the-key", "mistyped-again"]
