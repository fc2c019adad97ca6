import pytest

from agents.models import Change
from channels_app.platforms.models import Connection
from tests.support.fake_telegram import FakeTelegram
from tests.support.rest import Rest

pytestmark = pytest.mark.django_db

PATH = "/api/connections/main"


@pytest.fixture
def telegram():
    fake = FakeTelegram().start()
    yield fake
    fake.stop()


@pytest.fixture
def bot(telegram):
    return telegram.new_bot()


@pytest.fixture
def body(telegram, bot):
    return {
        "name": "main",
        "platform": "telegram",
        "base_url": telegram.base_url,
        "credentials": {"bot_token": bot.token},
    }


@pytest.fixture
def admin():
    return Rest.operator("admin@example.com", administrator=True)


def test_credentials_are_tested_encrypted_and_write_only(admin, body, bot):
    shown = admin.post("/api/connections", body)
    assert (shown["bot"], shown["credentials_set"], bot.calls) == (f"@{bot.username}", ["bot_token"], ["getMe"])
    assert shown["settings"] == {"groups": False, "webhook": False}
    everything = [shown, admin.get("/api/connections"), [*Connection.objects.values()], [*Change.objects.values()]]
    assert bot.token.partition(":")[2] not in str(everything)


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"credentials": {"bot_token": "1:unknown-token"}}, ("connection_failed", "credentials")),
        ({"credentials": {"bot_token": "no colon"}}, ("invalid", "credentials.bot_token")),
        ({"credentials": {}}, ("invalid", "credentials.bot_token")),
        ({"credentials": {"key": "x"}}, ("invalid", "credentials.key")),
        ({"settings": {"colour": 1}}, ("invalid", "settings.colour")),
        ({"settings": {"webhook": True}}, ("connection_failed", "credentials")),  # there is no https address
        ({"platform": "fax"}, ("invalid", "platform")),
        ({"base_url": "ftp://127.0.0.1"}, ("invalid", "base_url")),
    ],
)
def test_a_connection_that_cannot_work_is_not_stored(admin, body, changes, refusal):
    assert admin.refusal("POST", "/api/connections", body | changes) == (400, *refusal)
    assert not Connection.objects.exists()


def test_an_address_that_is_not_the_bot_api_is_named(admin, body):
    response = admin.request("POST", "/api/connections", body | {"base_url": body["base_url"] + "/{x}"})
    assert "base_url wrong" in response.json()["error"]["message"]


def test_a_name_and_a_bot_have_one_connection_each(admin, body):
    admin.post("/api/connections", body)
    assert admin.refusal("POST", "/api/connections", body)[:2] == (409, "name_taken")
    assert admin.refusal("POST", "/api/connections", body | {"name": "second"})[:2] == (409, "bot_in_use")


def test_a_new_address_needs_the_credentials_again(admin, body, bot):
    admin.post("/api/connections", body)
    moved = {"base_url": body["base_url"].replace("127.0.0.1", "localhost")}
    for changes in (moved, moved | {"credentials": {}}, moved | {"enabled": False}):
        assert admin.refusal("PATCH", PATH, changes) == (400, "invalid", "credentials")
    assert bot.calls == ["getMe"]
    assert admin.patch(PATH, moved | {"credentials": body["credentials"]})["base_url"] == moved["base_url"]


def test_a_failed_change_keeps_what_worked_and_a_failed_test_shows_in_health(admin, body, bot):
    admin.post("/api/connections", body)
    assert admin.refusal("PATCH", PATH, {"credentials": {"bot_token": "1:unknown-token"}})[1] == "connection_failed"
    assert admin.post(f"{PATH}/test")["health"] != "failing"
    bot.revoke_token()
    assert admin.refusal("POST", f"{PATH}/test")[1] == "connection_failed"
    assert admin.get(PATH)["health"] == "failing"
    assert admin.patch(PATH, {"enabled": False})["health"] == "disabled"


@pytest.mark.parametrize("ours", [True, False])
def test_deleting_removes_only_its_own_webhook(admin, body, bot, settings, django_capture_on_commit_callbacks, ours):
    settings.PUBLIC_URL = "https://agents.example.com"
    url = admin.post("/api/connections", body | {"settings": {"webhook": True}})["webhook_url"]
    assert bot.webhook == {}  # not before the connection is stored and listening
    bot.webhook = {"url": url if ours else "https://other.example.com"}
    with django_capture_on_commit_callbacks(execute=True):
        admin.call("DELETE", PATH)
    assert bool(bot.webhook) != ours


def test_a_chat_has_one_enabled_rule_and_rules_keep_their_connection(admin, body):
    admin.post("/api/connections", body)
    rule = {"connection": "main", "agent": admin.get(admin.agent())["id"]}
    first = admin.post("/api/routing-rules", rule)
    assert first["senders"] == "approved"
    assert admin.refusal("POST", "/api/routing-rules", rule) == (409, "chat_taken", "chat")
    assert admin.post("/api/routing-rules", rule | {"chat": -100})["chat"] == "-100"
    for field, value in (("senders", "members"), ("agent", "nobody"), ("connection", "none")):
        assert admin.refusal("POST", "/api/routing-rules", rule | {"chat": "5", field: value}) == (
            400,
            "invalid",
            field,
        )
    admin.patch(f"/api/routing-rules/{first['id']}", {"enabled": False})
    admin.post("/api/routing-rules", rule)
    assert admin.refusal("DELETE", PATH) == (409, "connection_referenced")


def test_an_editor_can_only_switch_their_own_agents_rule_off(admin, body):
    admin.post("/api/connections", body)
    agent = admin.agent()
    rule = {"connection": "main", "agent": admin.get(agent)["id"]}
    path = f"/api/routing-rules/{admin.post('/api/routing-rules', rule)['id']}"
    editor, outsider = admin.colleague("editor@example.com", agent, "editor"), Rest.operator("out@example.com")
    for call in [
        ("GET", "/api/connections"),
        ("POST", "/api/connections", body),
        ("PATCH", PATH, {"enabled": False}),
        ("DELETE", PATH),
        ("POST", "/api/routing-rules", rule | {"chat": "5"}),
        ("PATCH", path, {"senders": "anyone"}),
    ]:
        assert editor.refusal(*call)[0] == 403, call
    assert outsider.rows("/api/routing-rules") == []
    assert outsider.refusal("PATCH", path, {"enabled": False})[0] == 404
    assert outsider.refusal("GET", f"{agent}/senders")[0] == 404
    assert editor.patch(path, {"enabled": False})["enabled"] is False
    assert editor.refusal("PATCH", path, {"enabled": True})[0] == 403


def test_only_a_provider_with_the_endpoint_can_transcribe(admin):
    admin.post("/api/providers", {"name": "toy", "kind": "demo"})
    agent = {"name": "Support", "models": {"transcription": {"provider": "toy", "model": "any"}}}
    assert admin.refusal("POST", "/api/agents", agent) == (400, "invalid", "models.transcription.provider")
