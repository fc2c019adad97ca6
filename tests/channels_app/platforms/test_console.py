"""The console's pages for chat platforms: who may do what, and one flow in Chromium against the fake Slack."""

import html
import re
import threading

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from agents.errors import Conflict
from agents.members.actions import add_member
from agents.models import Role, RoleGrant
from channels_app.platforms import rules
from channels_app.platforms.links import credentials_of
from channels_app.platforms.models import Approval, Connection, Delivery, LinkCode, RoutingRule, Thread
from channels_app.platforms.registry import platforms
from sessions_app.models import Conversation
from tests.support.api import unique
from tests.support.console import Operator
from tests.support.fake_server import say
from tests.support.fake_slack import FakeSlack
from tests.support.fake_telegram import FakeTelegram
from tests.support.server import eventually

TAB = "/admin/agents/agent/helper/channels/"
PLACE = {"chat": "C1", "thread": "1.0", "direct": False}


@pytest.fixture
def slack():
    fake = FakeSlack().start()
    yield fake
    fake.stop()


@pytest.fixture
def ada(db):
    operator = Operator("ada", administrator=True)
    operator.agent("Helper")
    return operator


def with_role(role, **fields):
    operator = Operator(role.value, **fields)
    RoleGrant.objects.create(agent_id="helper", person=operator.person, role=role)
    return operator


def set_up(operator, slack, **typed):
    form = {f"credentials.{name}": value for name, value in slack.credentials().items()}
    form |= {"panel": "platforms", "name": "Acme", "senders": "members", "base_url": slack.base_url}
    return operator.post(f"{TAB}?set_up=slack", form | typed)


@pytest.fixture
def connection(ada, slack):
    assert set_up(ada, slack).status_code == 302
    return Connection.objects.get()


def delivery_on(connection, state, **fields):
    fields = {"agent_id": "helper", "place": PLACE, "due": None, **fields}
    return Delivery.objects.create(connection=connection, state=state, **fields)


def conversation_on(connection, **fields):
    times = dict.fromkeys(("created_at", "updated_at"), timezone.now())
    conversation = Conversation.objects.create(id="c1", agent_id="helper", version=1, channel="slack", **times)
    Thread.objects.create(conversation=conversation, connection=connection, place=PLACE, callers=["U1"], **fields)
    connection.senders.create(external_id="U1", name="Lin <b>", standing="member")
    return conversation


def test_every_platform_has_a_form_made_from_its_declaration(ada):
    for name, platform in platforms().items():
        for page in (ada.text(TAB, set_up=name), ada.text(f"/admin/connections/add/{name}/")):
            labels = [credential.label for credential in platform.credentials]
            settings = [f'name="settings.{field}"' for field in platform.settings.__struct_fields__]
            assert all(words in html.unescape(page) for words in (*platform.steps, *labels, *settings))


def test_setting_up_makes_connection_and_rule_and_shows_the_webhook(ada, slack):
    set_up(ada, slack, chat="C9", senders="anyone", **{"settings.free_response_channels": "C1, C2"})
    rule = RoutingRule.objects.get()
    assert (rule.agent_id, rule.chat, rule.senders) == ("helper", "C9", "anyone")
    assert rule.connection.settings["free_response_channels"] == ["C1", "C2"]
    page = ada.text(TAB)
    assert f"/hooks/{rule.connection.webhook_key}" in page
    assert "request_url" in page
    assert "it has no quota" in page
    assert ada.get(re.search(r'href="([^"]+)">Set a quota', page)[1]).status_code == 200


def test_telegram_is_set_up_by_the_same_code_and_has_no_members(ada, request):
    telegram = FakeTelegram().start()
    request.addfinalizer(telegram.stop)
    form = {"panel": "platforms", "name": "Bot", "senders": "approved", "settings.groups": "on"}
    form |= {"base_url": telegram.origin, "credentials.bot_token": telegram.new_bot().token}
    assert 'value="members"' not in ada.text(TAB, set_up="telegram")
    assert ada.post(f"{TAB}?set_up=telegram", form).status_code == 302
    assert RoutingRule.objects.get(senders="approved").connection.settings["groups"] is True


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"credentials.bot_token": "xoxb-mistyped"}, "invalid_auth"),
        ({"credentials.signing_secret": ""}, "Give an app token"),
        ({"settings.free_response_channels": "general"}, "id_settings.free_response_channels_error"),
        ({"senders": "nobody"}, "Select a valid choice"),
    ],
)
def test_a_refused_set_up_makes_nothing_and_repeats_all_but_the_secrets(ada, slack, typed, cause):
    page = set_up(ada, slack, chat="C9", **typed).text
    assert cause in page
    assert 'value="C9"' in page
    assert not any(secret in page for secret in ("xoxb-mistyped", *slack.credentials().values()))
    assert not Connection.objects.exists()


def test_a_refused_rule_takes_its_new_connection_back(ada, slack, monkeypatch):
    def refuse(data, *, actor):
        raise Conflict("The agent is gone.")

    monkeypatch.setattr(rules, "create_rule", refuse)
    assert "The agent is gone." in set_up(ada, slack).text
    assert not Connection.objects.exists()


def test_a_rule_is_added_on_an_existing_connection_unless_its_chat_is_taken(ada, connection):
    form = {"panel": "platforms", "connection": "Acme"}
    assert "already has an enabled rule" in ada.post(f"{TAB}?set_up=existing", form).text
    ada.post(f"{TAB}?set_up=existing", form | {"chat": "C2"})
    assert RoutingRule.objects.get(chat="C2").senders == "members"


def test_an_editor_can_switch_a_rule_off_and_has_no_power_over_connections(connection, slack):
    editor, rule = with_role(Role.EDITOR), RoutingRule.objects.get()
    page = editor.text(TAB, set_up="slack")
    assert "Acme" in page
    assert not any(words in page for words in (connection.webhook_key, "Set up Slack", "/admin/connections/"))
    assert set_up(editor, slack).status_code == 403
    for action, status in (("senders", 403), ("disable", 302), ("enable", 403)):
        form = {"panel": "platforms", "id": rule.pk, "do": action, "senders": "anyone"}
        assert editor.post(TAB, form).status_code == status
    assert RoutingRule.objects.filter(enabled=False, senders="members").exists()
    for path in ("", "add/slack/", f"{connection.pk}/"):
        assert editor.get(f"/admin/connections/{path}").status_code == 403
    for action in ("test", "disable", "retry", "delete"):
        assert editor.post(f"/admin/connections/{connection.pk}/{action}/").status_code == 403


def test_a_manager_of_connections_sees_counts_and_causes_but_no_agent_or_words(ada, connection):
    assert 'value="manage_connections"' in ada.text("/admin/agents/person/add/")
    failed = {"outcome": "failed", "error": "A scope is missing.", "message": {"text": "My salary", "place": PLACE}}
    for key, fields in enumerate(({"outcome": "no_rule"}, failed)):
        connection.inbound.create(key=key, due=None, created_at=timezone.now(), **fields)
    manager, address = Operator("max", permissions=["manage_connections"]), f"/admin/connections/{connection.pk}/"
    page = manager.text(address)
    assert all(words in page for words in ("No rule", "A scope is missing.", "1 rule for agents that you do not edit"))
    assert not any(words in page for words in ("Helper", "My salary", *credentials_of(connection).values()))
    assert "Helper" in ada.text(address)
    manager.post(f"{address}retry/")
    assert not connection.inbound.filter(outcome="failed").exists()


def test_an_edit_keeps_credentials_unless_they_are_typed_or_the_address_changes(ada, connection, slack):
    address = f"/admin/connections/{connection.pk}/"
    form = {"name": "Renamed", "initial-name": "Acme", "base_url": slack.base_url, "initial-base_url": slack.base_url}
    assert ada.post(address, form).status_code == 302
    assert credentials_of(Connection.objects.get(name="Renamed")) == slack.credentials()
    assert "Type all of them again" in ada.post(address, form | {"base_url": f"{slack.origin}/other"}).text
    ada.post(address, form | {"credentials.app_token": slack.app_token, "remove.signing_secret": "on"})
    assert credentials_of(Connection.objects.get()) == slack.credentials(socket=True)


def test_a_connection_is_tested_disabled_and_deleted_once_it_has_no_rule(ada, connection, slack):
    def act(action):
        return ada.post(f"/admin/connections/{connection.pk}/{action}/", follow=True).text

    assert "passed its test" in act("test")
    slack.bot_token = "xoxb-replaced"
    assert "Failing" in act("test")
    assert "invalid_auth" in ada.text("/admin/connections/")
    assert "Connection disabled" in act("disable")
    assert "still has 1 routing rule" in act("delete")
    ada.post(TAB, {"panel": "platforms", "do": "delete", "id": RoutingRule.objects.get().pk})
    assert "No connections yet" in act("delete")


def test_editors_approve_block_and_forget_senders(connection):
    sender = connection.senders.create(external_id="U1", name="<i>Lin</i>", standing="guest")
    form = {"panel": "senders", "id": Approval.objects.create(agent_id="helper", sender=sender).pk}
    editor, reader = with_role(Role.EDITOR), with_role(Role.TRANSCRIPT_READER)
    assert "&lt;i&gt;Lin" in editor.text(TAB)
    assert "Lin&lt;" not in reader.text(TAB)
    assert reader.post(TAB, form | {"do": "approved"}).status_code == 403
    assert editor.post(TAB, form | {"do": "approved", "id": "x"}).status_code == 400
    for state in ("approved", "blocked"):
        editor.post(TAB, form | {"do": state})
        assert Approval.objects.get().state == state
    editor.post(TAB, form | {"do": "forget"})
    assert not Approval.objects.exists()


def test_deliveries_show_failures_first_and_words_only_to_readers(ada, connection):
    unknown = delivery_on(
        connection, "unknown", conversation=conversation_on(connection), text="Your salary", error="Cut"
    )
    sent = delivery_on(connection, "sent")
    page = ada.text("/admin/deliveries/")
    assert page.index(f'"delivery-{unknown.pk}"') < page.index(f'"delivery-{sent.pk}"')
    assert all(words in page for words in ("Your salary", "/c1/change/", "It may arrive twice"))
    assert "Your salary" not in ada.text("/admin/deliveries/", state="sent", connection="Acme")
    editor, reader = with_role(Role.EDITOR), with_role(Role.TRANSCRIPT_READER)
    for page in (editor.text("/admin/deliveries/"), editor.text(TAB)):
        assert f'"delivery-{unknown.pk}"' in page
        assert not any(words in page for words in ("Your salary", "/c1/change/"))
    address = f"/admin/deliveries/{unknown.pk}/resend/"
    assert reader.post(address).status_code == 404
    assert editor.post(address, {"next": "//example.com/"}).url == "/admin/deliveries/"
    assert Delivery.objects.get(pk=unknown.pk).state == "pending"
    assert "resent already" in editor.post(address, follow=True).text


@pytest.mark.parametrize(("participants", "shown"), [(None, "cannot tell who"), (["U1", "U2"], "Lin &lt;b&gt;, U2")])
def test_a_conversation_shows_its_place_people_and_undelivered_replies(connection, participants, shown):
    delivery_on(
        connection, "failed", conversation=conversation_on(connection, participants=participants), error="Archived"
    )
    reader = with_role(Role.TRANSCRIPT_READER)
    listed = reader.text("/admin/sessions_app/conversation/", channel="slack")
    assert all(words in listed for words in ("Lin &lt;b&gt;", "Thread in C1", "1 undelivered"))
    page = reader.text("/admin/sessions_app/conversation/c1/change/")
    assert shown in page
    assert "Archived" in page
    assert "Resend" not in page


def test_a_link_code_is_shown_once_to_whoever_may_sign_in_as_the_user(ada, connection):
    member = add_member(RoutingRule.objects.get().agent, {"email": "lin@example.com"}, actor=ada.actor)
    address = f"/admin/users/helper/{member.pk}/link-code/"
    assert address in ada.text("/admin/agents/agent/helper/users/")
    assert with_role(Role.EDITOR).post(address).status_code == 403
    assert ada.get(address).status_code == 405
    assert re.search(r"!link \w{4}-\w{4}-\w{4}<", ada.post(address).text)
    assert LinkCode.objects.get().member == member


def test_from_an_empty_channels_tab_to_a_reply_and_a_resent_one(page, server, api, model, slack, sign_in):
    agent, name = api.agent(model), unique("Acme")
    model.script(say("First answer"), say("Second answer"))
    sign_in(page, server, api.operator(administrator=True))
    page.goto(f"{server.url}/admin/agents/agent/{agent}/channels/")
    page.get_by_role("link", name="Set up Slack").click()
    expect(page.locator("#manifest-new")).to_contain_text('"socket_mode_enabled": true')
    page.get_by_label("Bot token").fill("xoxb-mistyped")
    page.get_by_label("App token").fill(slack.app_token)
    page.get_by_label("Connection name").fill(name)
    page.get_by_label("People you approve").check()
    page.get_by_text("Advanced").click()
    page.get_by_label("API address").fill(slack.base_url)
    page.get_by_role("button", name="Test and connect").click()
    expect(page.locator("[data-outcome]")).to_contain_text("invalid_auth")
    expect(page.get_by_label("App token")).to_have_value(slack.app_token)

    page.get_by_label("Bot token").fill(slack.bot_token)
    slack.fail("auth.test", held := threading.Event())
    page.get_by_role("button", name="Test and connect").click()
    expect(page.get_by_role("button", name="Testing with Slack")).to_be_visible()
    held.set()
    expect(page.get_by_text("Connected", exact=True)).to_be_visible()
    eventually(lambda: slack.sockets)

    slack.say("Hello", "D1")
    eventually(lambda: slack.texts("D1"))
    page.reload()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("Ada is approved.")).to_be_visible()
    slack.say("One", "D1")
    eventually(lambda: "First answer" in slack.texts("D1"))

    slack.scopes.remove("chat:write")
    slack.say("Two", "D1")
    eventually(lambda: any(row["agent"] == agent for row in api.get("/api/deliveries?state=failed")["results"]))
    page.reload()
    undelivered = page.get_by_role("region", name="Undelivered messages")
    expect(undelivered).to_contain_text("chat:write")
    slack.scopes.add("chat:write")
    undelivered.get_by_role("button", name="Resend").click()
    eventually(lambda: slack.texts("D1").count("Second answer") == 1)
    expect(undelivered).to_have_count(0)

    page.get_by_role("link", name=name).click()
    page.get_by_text("Advanced").click()
    page.get_by_label("Reply in thread").uncheck()
    page.get_by_label("Free-response channels").fill("C1, C2")
    expected = api.patch(f"/api/connections/{name}", {"settings": {"require_mention": False}})["settings"]
    page.get_by_role("button", name="Test and save").click()
    expect(page.get_by_text(f"Saved {name}.")).to_be_visible()
    expected |= {"reply_in_thread": False, "free_response_channels": ["C1", "C2"]}
    assert api.get(f"/api/connections/{name}")["settings"] == expected  # with what someone else changed meanwhile
    page.get_by_role("button", name="Disable").click()
    eventually(lambda: not slack.sockets)
