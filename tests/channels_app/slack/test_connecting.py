import json

import pytest

from tests.channels_app.slack.scene import sees
from tests.support.api import unique
from tests.support.fake_slack import ALL_SCOPES
from tests.support.server import eventually


def refusal(api, slack, **credentials):
    body = {"name": unique("slack"), "platform": "slack", "base_url": slack.base_url, "credentials": credentials}
    response = api.request("POST", "/api/connections", body)
    assert response.status_code in (400, 409)
    return response.json()["error"]["message"]


def test_wrong_credentials_are_refused_with_the_cause(api, slack):
    assert "signing secret" in refusal(api, slack, bot_token=slack.bot_token)
    assert "xoxb-" in refusal(api, slack, bot_token=slack.app_token, app_token=slack.bot_token)
    assert "auth.test with invalid_auth" in refusal(api, slack, bot_token="xoxb-wrong", signing_secret="s")
    assert "open with invalid_auth" in refusal(api, slack, bot_token=slack.bot_token, app_token="xapp-wrong")
    name = slack.connect(api)
    assert name in refusal(api, slack, **slack.credentials())


def test_missing_scopes_are_named_and_only_essential_ones_refuse(api, slack):
    slack.scopes -= {"chat:write", "files:read"}
    assert "chat:write, files:read" in refusal(api, slack, **slack.credentials())
    slack.scopes.add("chat:write")
    connection = api.get(f"/api/connections/{slack.connect(api)}")
    assert (connection["health"], connection["bot"]) == ("ok", "retinue in Acme")
    assert "files:read" in connection["warning"]
    slack.scopes.add("files:read")
    assert api.post(f"/api/connections/{connection['name']}/test")["warning"] == ""


@pytest.mark.parametrize("webhook", [False, True])
def test_the_manifest_asks_for_what_is_used(api, slack, webhook):
    query = f"&connection={slack.connect(api)}" if webhook else ""
    manifest = json.loads(api.get(f'/api/platforms/slack/manifest?name=Zoë\'s "Help" Desk{query}')["manifest"])
    [command] = manifest["features"]["slash_commands"]
    assert command["command"] == "/zoe-s-help-desk-new"
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == ALL_SCOPES
    assert manifest["settings"]["socket_mode_enabled"] is not webhook
    assert manifest["settings"]["event_subscriptions"].get("request_url") == command.get("url") == slack.webhook_url


def test_a_changed_secret_and_disabling_act_at_once(api, slack, agent):
    path = f"/api/connections/{slack.connect(api, agent)}"
    slack.say("q1", "D1")
    sees(slack, ["re q1"], "D1")
    body = json.dumps(slack.callback(slack.write("q2", "D1"))).encode()
    api.patch(path, {"credentials": {"signing_secret": "a new secret"}})
    assert slack.request(body).status_code == 401
    slack.signing_secret = "a new secret"
    slack.say("q3", "D1")
    sees(slack, ["re q1", "re q3"], "D1")
    api.patch(path, {"enabled": False})
    assert slack.request(body).status_code == 404


def test_the_socket_comes_back_after_a_refresh_a_drop_and_a_new_token(api, slack, agent):
    path = f"/api/connections/{slack.connect(api, agent, socket=True)}"

    def rotate_tokens():
        slack.bot_token, slack.app_token = unique("xoxb-2"), unique("xapp-2")
        api.patch(path, {"credentials": slack.credentials(socket=True)})

    for number, disturb in enumerate((slack.refresh_socket, slack.drop_socket, rotate_tokens)):
        [old] = slack.sockets
        disturb()
        slack.say(f"q{number}", f"D{number}")
        sees(slack, [f"re q{number}"], f"D{number}")
        eventually(lambda old=old: slack.sockets and old not in slack.sockets)
    eventually(lambda: api.get(path)["health"] == "ok")
    api.patch(path, {"enabled": False})
    eventually(lambda: not slack.sockets)
