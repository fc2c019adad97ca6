import json
from urllib.parse import urlencode

import pytest
import requests

from tests.channels_app.slack.scene import AT, conversations, echoing_agent, prompt, sees
from tests.support.fake_slack import BOT, BOT_ID, ENTERPRISE, FakeSlack, Refused
from tests.support.server import eventually

NOT_A_MEMBER = "Sorry, I can only talk to full members of this workspace."


@pytest.mark.parametrize("socket", [False, True])
def test_a_mention_gets_one_reply_in_its_thread(api, model, slack, agent, socket):
    name = slack.connect(api, agent, socket=socket)
    ts = slack.say(f"{AT} q1")
    slack.deliver(slack.callback(slack.write(f"{AT} q2", thread=ts)), retry=1)
    sees(slack, ["re q1", "re q2"], thread=ts)
    assert len(model.requests) == 2
    assert BOT not in prompt(model)
    assert not slack.unacknowledged
    assert api.patch(f"/api/connections/{name}", {"enabled": False})["health"] == "disabled"
    eventually(lambda: not slack.sockets)


def test_a_forged_or_stale_request_stores_nothing(api, slack, agent):
    slack.connect(api, agent)
    event = slack.write("q1", "D1")
    body = json.dumps(slack.callback(event)).encode()
    signed = slack.signed(body)
    for headers, sent in [
        ({}, body),
        (signed, body + b" "),
        (signed, b"\xff" + body),
        (signed | {"X-Slack-Signature": "v0=é"}, body),
        (signed | {"X-Slack-Request-Timestamp": "soon"}, body),
        (signed | {"X-Slack-Request-Timestamp": "9" * 400}, body),
        (slack.signed(body, age=310), body),
        (slack.signed(body, age=-310), body),
    ]:
        assert requests.post(slack.webhook_url, sent, headers=headers, timeout=30).status_code == 401
    slack.deliver(slack.callback({**event, "text": "q2"}))  # a stored forgery would have taken its place
    sees(slack, ["re q2"], "D1")


def test_the_challenge_is_echoed_and_odd_events_are_no_errors(api, slack, agent):
    slack.connect(api, agent)
    assert slack.request(b'{"type": "url_verification", "challenge": "abc"}').json() == {"challenge": "abc"}
    assert slack.request(b'{"type": "app_rate_limited"}').status_code == 200
    assert slack.request(b"ssl_check=1").status_code == 200
    for body in (b"{", b'{"event": 3}', b'{"event": {"type": "message"}}', b'{"event": {"type": "user_change"}}'):
        assert slack.request(body).status_code == 400
    slack.say("q1 \0", "D1")
    sees(slack, ["re q1"], "D1")


def test_only_what_someone_newly_says_starts_a_turn(api, model, slack, agent):
    slack.connect(api, agent, allow_bots="all")
    ts = slack.say(f"{AT} q1")
    slack.say(f"{AT} q2", thread=ts, subtype="channel_join")
    slack.say(f"{AT} q3", thread=ts, edited={"user": "U1", "ts": ts})
    slack.say(f"{AT} q4", thread=ts, subtype="message_changed")
    slack.deliver(slack.callback({**slack.write(f"{AT} q5", thread=ts), "user": BOT}))
    slack.deliver(slack.callback({**slack.write(f"{AT} q6", user=None, thread=ts), "bot_id": BOT_ID}))
    slack.say("q7", thread=ts, subtype="thread_broadcast")
    slack.say("q8", thread=ts, subtype="file_share")
    sees(slack, ["re q1", "re q7", "re q8"])
    assert len(model.requests) == 3


def test_a_direct_message_is_one_conversation_until_it_starts_afresh(api, model, slack, agent):
    slack.connect(api, agent)
    first = slack.say("q1", "D1")
    sees(slack, ["re q1"], "D1", None)
    slack.say("q2", "D1", thread=first)
    sees(slack, ["re q2"], "D1", first)
    assert "q1" in prompt(model)
    slack.say("!new", "D1")
    slack.say("q3", "D1")
    eventually(lambda: "re q3" in slack.texts("D1"))
    assert "q1" not in prompt(model)
    assert len(conversations(api, agent)) == 2


@pytest.mark.parametrize("socket", [False, True])
def test_the_slash_command_starts_a_direct_message_afresh(api, slack, agent, socket):
    name = slack.connect(api, agent, socket=socket)

    def command(channel):
        fields = {"command": "/retinue-new", "channel_id": channel, "user_id": "U1", "trigger_id": f"1.2.{channel}"}
        if not socket:
            return slack.request(urlencode(fields).encode()).text
        envelope = slack.deliver(fields, type="slash_commands")
        eventually(lambda: envelope in slack.acknowledged)
        return str(slack.acknowledged[envelope] or "")

    assert "!new" in command("C1")
    assert command("D1") == ""
    sees(slack, ["Starting afresh. Your next message begins a new conversation."], "D1")
    assert not slack.posts("C1")
    api.patch(f"/api/connections/{name}", {"enabled": False})


def test_a_thread_is_read_and_its_caller_needs_no_second_mention(api, model, slack, agent):
    slack.connect(api, agent)
    slack.page_size = 2
    ts = slack.say("The printer is on fire", user="U2")
    for number in range(4):
        slack.say(f"smoke {number}", thread=ts)
    slack.say(f"{AT} q1", thread=ts)
    sees(slack, ["re q1"], thread=ts)
    assert all(words in prompt(model) for words in ("printer is on fire", "Grace", "smoke 0", "smoke 3"))
    slack.say("it is spreading", user="U2", thread=ts)
    slack.say("<@U2> run", thread=ts)
    slack.say("q2", thread=ts)
    sees(slack, ["re q1", "re q2"])
    assert [prompt(model).count(words) for words in ("printer", "spreading", "@Grace run", "re q1")] == [1, 1, 1, 1]
    slack.say("!new", thread=ts)
    slack.say(f"{AT} q3", thread=ts)
    eventually(lambda: "re q3" in slack.texts())
    assert "printer" not in prompt(model)


def test_markup_comes_in_readable(api, model, slack, agent):
    slack.connect(api, agent)
    slack.say("ask <@U2> in <#C2|ops> if 1 &lt; 2, see <https://example.com/?a=1&amp;b=2|the *plan*> q1", "D1")
    sees(slack, ["re q1"], "D1")
    assert "ask @Grace in #ops if 1 < 2, see [the *plan*](https://example.com/?a=1&b=2)" in prompt(model)


def test_settings_change_where_it_listens_and_replies_with_no_restart(api, slack, agent):
    path = "/api/connections/" + slack.connect(api, agent, free_response_channels=["C2"], reply_broadcast=True)
    slack.say("q1")
    ts = slack.say("q2", "C2")
    sees(slack, ["re q2"], "C2", ts)
    assert slack.posts("C2")[0]["reply_broadcast"]
    api.patch(path, {"settings": {"reply_in_thread": False}})
    slack.say(f"{AT} q3")
    slack.say("q4")  # a channel is no thread, so this is no follow-up
    slack.say(f"{AT} q5")
    sees(slack, ["re q3", "re q5"], "C1", None)
    api.patch(path, {"settings": {"require_mention": False}})
    slack.say("q6")
    sees(slack, ["re q3", "re q5", "re q6"])


@pytest.mark.parametrize(("allowed", "answered"), [("none", ""), ("dms", "D"), ("channels", "C"), ("all", "CD")])
def test_bots_are_answered_only_where_allowed(api, slack, agent, allowed, answered):
    slack.connect(api, agent, reply_in_thread=False, **({} if allowed == "none" else {"allow_bots": allowed}))
    for kind in "CD":
        slack.say(f"{AT} q1", f"{kind}1", user=None, bot_id="B2", subtype="bot_message", username="Pager")
        slack.say(f"{AT} q2", f"{kind}1")
        sees(slack, ["re q1"] * (kind in answered) + ["re q2"], f"{kind}1")


def test_two_bots_that_mention_each_other_stop(api, slack, agent):
    slack.connect(api, agent, allow_bots="all")
    slack.add_user("U9", "Parrot", is_bot=True)
    ts = slack.say(f"{AT} q0", user="U9", bot_id="B9")
    for number in range(1, 9):
        slack.say(f"{AT} q{number}", user="U9", bot_id="B9", thread=ts)
    slack.say(f"{AT} q99", thread=ts)
    sees(slack, [f"re q{number}" for number in (0, 1, 2, 3, 4, 99)])


def test_only_full_members_are_answered_by_default(api, model, slack, agent):
    slack.connect(api, agent)
    people = {
        "UGUEST": ({"is_restricted": True}, NOT_A_MEMBER),
        "USINGLE": ({"is_ultra_restricted": True}, NOT_A_MEMBER),
        "UCONNECT": ({"team_id": "T2", "enterprise_user": {"enterprise_id": "E2"}}, NOT_A_MEMBER),
        "USTRANGER": ({"is_stranger": True}, NOT_A_MEMBER),
        "USIBLING": ({"team_id": "T3", "enterprise_user": {"enterprise_id": ENTERPRISE}}, "re q1"),
    }
    for user, (fields, _) in people.items():
        slack.add_user(user, user, **fields)
    for user, (_, answer) in {**people, "UUNKNOWN": ({}, NOT_A_MEMBER)}.items():
        slack.say("q1", f"D{user}", user)
        sees(slack, [answer], f"D{user}")
    assert len(model.requests) == 1


def test_deactivation_ends_access_at_once(api, slack, agent):
    slack.connect(api, agent, rule={"senders": "anyone"})
    ts = slack.say(f"{AT} q1")
    sees(slack, ["re q1"])
    slack.deliver(slack.callback({"type": "user_change", "user": slack.add_user("U1", "Ada", deleted=True)}))
    slack.say(f"{AT} q2", thread=ts)
    slack.say(f"{AT} q3", user="U2", thread=ts)
    sees(slack, ["re q1", "re q3"])


@pytest.mark.parametrize(
    ("fields", "linked"), [({}, True), ({"is_email_confirmed": False}, False), ({"team_id": "T2"}, False)]
)
def test_only_an_email_that_this_workspace_confirmed_links_an_account(api, slack, agent, fields, linked):
    api.post(f"/api/agents/{agent}/users", {"email": "ada@example.com"})
    slack.connect(api, agent, rule={"senders": "approved"})
    slack.add_user("U1", "Ada", **fields)
    slack.say("q1", "D1")
    [answer] = eventually(lambda: slack.texts("D1"))
    assert answer == "re q1" if linked else "approved you" in answer


def test_an_email_that_only_looks_like_an_accounts_links_nothing(api, slack, agent):
    api.post(f"/api/agents/{agent}/users", {"email": "kim@example.com"})
    slack.connect(api, agent, rule={"senders": "approved"})
    slack.add_user("U1", "Kim")["profile"]["email"] = "\u212aim@example.com"
    slack.say("q1", "D1")
    assert "approved you" in eventually(lambda: slack.texts("D1"))[0]


def test_a_mention_event_is_answered_whatever_its_text_holds(api, slack, agent):
    slack.connect(api, agent)
    slack.deliver(slack.callback(slack.write("q1") | {"type": "app_mention", "text": "q1 \ud83d"}))
    sees(slack, ["re q1"])


def test_participants_are_known_only_where_nobody_else_can_read(server, api, slack, agent):
    slack.connect(api, agent)
    slack.page_size = 2
    for channel in ("C1", "G1"):
        slack.say(f"{AT} q1", channel)
        sees(slack, ["re q1"], channel)
    threads = f"Thread.objects.filter(conversation__agent='{agent}').order_by('lane')"
    assert server.deployment.python(f"print([t.participants for t in {threads}])") == "[None, ['U1', 'U2']]"


def test_the_most_specific_rule_wins_and_no_rule_means_no_reply(api, model, slack, agent):
    name, special = slack.connect(api), echoing_agent(api, model)
    rule = api.post("/api/routing-rules", {"connection": name, "agent": special, "chat": "C2", "enabled": True})
    slack.say(f"{AT} q1")
    slack.say(f"{AT} q2", "C2")
    sees(slack, ["re q2"], "C2")
    api.post("/api/routing-rules", {"connection": name, "agent": agent, "enabled": True})
    slack.say(f"{AT} q3", "C2")
    slack.say(f"{AT} q4")
    sees(slack, ["re q4"])
    sees(slack, ["re q2", "re q3"], "C2")
    assert (len(conversations(api, special)), len(conversations(api, agent))) == (2, 1)
    api.patch(f"/api/routing-rules/{rule['id']}", {"enabled": False})
    slack.say(f"{AT} q5", "C2")
    eventually(lambda: len(conversations(api, agent)) == 2)


def test_calls_that_a_reply_can_do_without_do_not_stop_it(api, slack, agent):
    slack.connect(api, agent)
    slack.fail("conversations.replies", Refused("internal_error", 500))
    slack.fail("conversations.info", Refused("missing_scope", needed="channels:read"))
    slack.say(f"{AT} q1 for <@UNOBODY>", thread=slack.say("earlier"))
    sees(slack, ["re q1"])


def test_a_bare_stand_in_for_slack_is_enough(api, model, agent):
    slack = FakeSlack(minimal=True).start()
    try:
        slack.connect(api, agent)
        slack.say(f"{AT} q1", thread=slack.say("earlier words"))
        slack.deliver({"event": {"type": "message", "channel": "D1", "user": "U1", "text": "q2", "ts": "1.2"}})
        sees(slack, ["re q1"])
        sees(slack, ["re q2"], "D1")
        assert "earlier words" in str(model.requests)
    finally:
        slack.stop()
