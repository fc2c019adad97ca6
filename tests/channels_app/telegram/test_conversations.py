"""From an update to what is seen in the chat."""

import threading

from tests.channels_app.telegram.scene import ANSWER
from tests.support.fake_model import say
from tests.support.fake_telegram import group, pings, user
from tests.support.judging import Scene as Judging
from tests.support.server import CLUSTER, eventually

TEAM = group(-1001)


def test_the_disclosure_comes_first_in_each_conversation_and_new_starts_afresh(scene):
    scene.connect(transparency={"enabled": True})
    disclosure = scene.api.get(f"/v1/transparency?agent={scene.agent}")["text"]
    assert scene.ask("/start", answers=2) == f"{disclosure}\n{ANSWER}"
    assert scene.ask("order 7") == ANSWER
    assert scene.heard() == ["Hello", "order 7"]
    assert "Starting afresh" in scene.ask(f"/new@{scene.bot.username}")
    assert scene.ask("again", answers=2) == f"{disclosure}\n{ANSWER}"
    assert scene.heard() == ["again"]
    assert scene.bot.limited == 0


def test_quick_messages_are_answered_in_order_and_the_last_has_seen_all(scene):
    bot = scene.connect()
    scene.model.script(say("one"), say("two"), say("three"))
    for text in ("hi", "order 7", "is late"):
        bot.hears(text)
    assert scene.sent(3) == ["one", "two", "three"]
    assert scene.heard() == ["hi", "order 7", "is late"]


def test_a_long_reply_arrives_whole_formatted_silent_and_without_previews(scene):
    bot = scene.connect()
    scene.model.script(say("**Hi** @ada [you](tg://user?id=5) " + "😀" * 5000))
    assert scene.ask("hi", answers=3).count("😀") == 5000
    assert bot.sent[0]["entities"] == [{"type": "bold", "offset": 0, "length": 2}]
    for message in bot.sent:
        assert not pings(message["text"], message["entities"])
        assert message["link_preview_options"] == {"is_disabled": True}
        assert "parse_mode" not in message


def test_edits_bots_groups_and_unreadable_updates_start_nothing_and_block_nothing(scene):
    bot = scene.connect()
    bot.update(edited_message=bot.message("edited", edit_date=1))
    bot.hears(f"@{bot.username} groups are off", chat=TEAM)
    bot.hears("a bot", sender=user(9, is_bot=True))
    bot.update(message={"message_id": "odd", "chat": None})
    bot.update(something_new={})
    bot.hears(pinned_message=bot.message("news"))
    assert scene.ask("a\0b\ud83d", a_future_field={"type": "new"}) == ANSWER
    assert scene.heard() == ["a\ufffdb\ufffd"]
    assert len(scene.conversations()) == 1


def test_a_rule_that_names_a_group_opens_that_group(scene):
    bot = scene.connect()
    scene.api.patch(f"/api/routing-rules/{scene.rule['id']}", {"chat": TEAM["id"]})
    assert scene.ask(f"@{bot.username} hello", chat=TEAM) == ANSWER


def test_in_a_group_it_answers_mentions_replies_to_it_and_its_own_commands(scene):
    bot = scene.connect({"groups": True})
    assert scene.ask(f"😀 @{bot.username.upper()} first", chat=TEAM) == ANSWER
    for text in ("chatter", f"@{bot.username}x no", "/new@other_bot", "/weather"):
        bot.hears(text, chat=TEAM)
    own = bot.message(ANSWER, sender=bot.user, chat=TEAM)
    second = bot.hears("second", chat=TEAM, sender=user(2, "Bo"), reply_to_message=own, message_thread_id=3)
    scene.sent(2)
    assert bot.sent[1]["reply_parameters"]["message_id"] == second["message"]["message_id"]
    scene.ask(f"@{bot.username} true?", chat=TEAM, reply_to_message=bot.message("It rains", chat=TEAM))
    first, second, third = scene.heard()
    assert ("😀  first" in first, "second" in second, "Bo" in second, "> It rains" in third) == (True,) * 4
    assert "Starting afresh" in scene.ask("/new", chat=TEAM)
    assert len(bot.texts(TEAM["id"])) == 4


def test_forum_topics_are_separate_conversations(scene):
    bot = scene.connect({"groups": True})
    forum = group(-1002, is_forum=True)
    opening = bot.message(sender=bot.user, chat=forum, forum_topic_created={"name": "Topic", "icon_color": 1})
    in_topic = {"chat": forum, "is_topic_message": True, "reply_to_message": opening}
    bot.hears("chatter", message_thread_id=5, **in_topic)
    for topic in (5, 6):
        scene.ask(f"@{bot.username} topic {topic}", message_thread_id=topic, **in_topic)
        assert bot.texts(forum["id"], topic) == [ANSWER]
        assert len(scene.heard()) == 1


def test_the_most_specific_rule_wins_and_a_moved_group_is_reported(scene):
    bot = scene.connect({"groups": True})
    other = scene.api.agent(scene.model, {"model": "other"}, transparency={"enabled": False})
    rule = scene.api.post(
        "/api/routing-rules", {"connection": scene.name, "agent": other, "chat": -5, "senders": "anyone"}
    )
    small = group(-5, type="group")
    scene.ask(f"@{bot.username} hi", chat=small)
    scene.api.patch(f"/api/routing-rules/{rule['id']}", {"enabled": False})
    scene.ask(f"@{bot.username} hi", chat=small)
    assert [request["model"] for request in scene.model.requests] == ["other", "main"]
    bot.hears(chat=small, migrate_to_chat_id=-1005)
    assert "-5 now has the id -1005" in eventually(lambda: scene.connection["last_error"])


def test_a_slow_reply_shows_as_a_draft_in_private_and_as_typing_in_a_group(scene):
    bot, go_on = scene.connect({"groups": True}), threading.Event()
    scene.model.respond = lambda body: say("So far ", go_on, "so good.")
    bot.hears("hi")
    bot.hears(f"@{bot.username} hi", chat=TEAM)
    eventually(lambda: bot.drafts and {"chat_id": TEAM["id"], "action": "typing"} in bot.actions)
    assert (bot.drafts[0]["chat_id"], bot.drafts[0]["text"].strip(), bot.sent) == (1, "So far", [])
    go_on.set()
    assert scene.sent(2) == ["So far so good."] * 2


def test_a_forbidden_word_is_in_no_draft_and_no_message(scene):
    bot, go_on = scene.connect(guardrails={"stay_on_topic": False, "rules": ["No fruit"]}), threading.Event()
    Judging(scene.model, {"banana": 1}, [say("A ban", go_on, "ana. Yes.")])
    bot.hears("hi")
    eventually(lambda: len(bot.actions) + len(bot.drafts) >= 2)
    go_on.set()
    assert "ban" not in str(scene.sent(1)) + str(bot.drafts)


def test_strangers_wait_for_approval_and_can_be_blocked(scene):
    bot = scene.connect(senders=None)
    assert "once an operator has approved you" in scene.ask("hi", sender=user(1, username="ada"))
    [pending] = scene.senders()
    assert (pending["state"], pending["name"], scene.model.requests) == ("pending", "Ada (@ada)", [])
    path = f"/api/agents/{scene.agent}/senders/{pending['id']}"
    scene.api.patch(path, {"state": "approved"})
    assert scene.ask("hi again") == ANSWER
    scene.api.patch(scene.path, {"settings": {"groups": True}})
    scene.api.patch(path, {"state": "blocked"})
    eventually(lambda: bot.calls.count("deleteWebhook") == 2)
    bot.hears(f"@{bot.username} blocked", chat=TEAM)
    assert "approved you" in scene.ask(f"@{bot.username} behind them", chat=TEAM, sender=user(2))
    assert (len(bot.sent), len(scene.model.requests)) == (3, 1)


def test_a_code_links_an_account_once_and_disabling_it_ends_access(scene):
    bot = scene.connect({"groups": True}, senders="approved")
    member = scene.api.post(f"/api/agents/{scene.agent}/users", {"email": "ada@example.com"})
    path = f"/api/agents/{scene.agent}/users/{member['id']}"
    code = scene.api.post(f"{path}/link-code")["code"]
    assert scene.ask(f"/start {code}") == "Your account is linked."
    assert "wrong, used or out of date" in scene.ask(f"/link {code}", sender=user(2))
    assert scene.ask("hi") == ANSWER
    assert [(each["state"], each["user"]) for each in scene.senders()] == [("linked", "ada@example.com")]
    code = scene.api.post(f"{path}/link-code")["code"]
    scene.api.patch(path, {"enabled": False})
    bot.hears(f"@{bot.username} disabled", chat=TEAM)
    assert "no longer valid" in scene.ask(f"/link {code}", chat=TEAM, sender=user(2))
    assert len(scene.model.requests) == 1


def test_a_stopped_agent_says_so_and_cannot_be_deleted_while_a_rule_names_it(scene):
    scene.connect()
    scene.ask("hi")
    scene.api.post(f"/api/agents/{scene.agent}/stop")
    assert scene.ask("hi") == "This agent is stopped, so it cannot answer now."
    refused = scene.api.request("DELETE", f"/api/agents/{scene.agent}")
    assert (refused.status_code, scene.name in refused.text) == (409, True)
    scene.api.call("DELETE", f"/api/routing-rules/{scene.rule['id']}")
    scene.api.call("DELETE", f"/api/agents/{scene.agent}")


def test_a_missed_handoff_takes_an_email_and_an_operator_can_answer(scene):
    if CLUSTER:  # beat ends the wait
        scene.deployment.start("worker")
        scene.deployment.start("beat")
    scene.connect(tools={"allowed": ["escalate"]}, handoff={"wait_seconds": 1})
    scene.model.script(say(calls=[("a", "escalate", {"reason": "Refund"})]))
    assert "send /email and your address" in scene.ask("A person, please", answers=2)
    assert "Thank you" not in scene.ask("/email nonsense")
    assert "Thank you" in scene.ask("/email ada@example.com")
    [case] = scene.api.get(f"/api/inbox?agent={scene.agent}")["results"]
    assert case["email"] == "ada@example.com"
    scene.api.post(f"/api/conversations/{case['id']}/reply", {"text": "Refunded."})
    assert scene.sent(5)[4].endswith(":\nRefunded.")


def test_a_takeover_drops_the_words_that_the_agent_was_writing(scene):
    bot, go_on = scene.connect(), threading.Event()
    scene.model.script(say("Half ", go_on, "a thought."))
    bot.hears("hi")
    eventually(lambda: scene.model.requests)
    scene.api.post(f"/api/conversations/{scene.conversations()[0]}/reply", {"text": "I am here."})
    go_on.set()
    [sent] = scene.sent(1)
    assert sent.endswith(":\nI am here.")
