"""Nothing is lost or said twice, whatever happens to Telegram, the token or the process."""

import threading
import time
from urllib.parse import urlsplit

import requests

from tests.channels_app.telegram.scene import ANSWER
from tests.support.fake_model import say
from tests.support.fake_telegram import Dropped, Refused, too_many, user
from tests.support.server import eventually


def test_a_repeated_update_is_answered_once_and_ids_may_start_again_lower(scene):
    bot = scene.connect()
    first = bot.hears("first")
    bot.update(message=first["message"])
    scene.sent(1)
    eventually(lambda: not bot.updates and bot.polls[-1] is None)
    bot.next_update_id = 7
    scene.ask("second")
    assert scene.heard() == ["first", "second"]


def test_polls_that_are_answered_at_once_do_not_spin(scene, monkeypatch):
    monkeypatch.setattr("tests.support.fake_telegram.LONGEST_POLL_SECONDS", 0)
    bot = scene.connect()
    eventually(lambda: bot.polls)
    before, started = len(bot.polls), time.monotonic()
    eventually(lambda: len(bot.polls) > before + 5)
    assert len(bot.polls) - before <= 3 + 4 * (time.monotonic() - started)


def test_polling_goes_on_where_a_webhook_cannot_be_deleted(scene):
    bot = scene.connect()
    eventually(lambda: bot.polls)
    bot.faults["deleteWebhook"].extend([Refused(404, "Not Found")] * 20)
    bot.faults["getUpdates"].append(Refused(502, "Bad Gateway"))
    eventually(lambda: bot.calls.count("deleteWebhook") > 1)
    assert scene.ask("hi") == ANSWER


def test_a_rate_limit_is_waited_out(scene):
    bot = scene.connect()
    bot.faults["sendMessage"].append(too_many(2))
    asked_at = time.monotonic()
    assert scene.ask("hi") == ANSWER
    assert bot.sent[0]["at"] >= asked_at + 2
    assert bot.calls.count("sendMessage") == 2


def test_an_unclear_send_is_repeated_only_by_an_operator(scene):
    bot = scene.connect()
    bot.faults["sendMessage"].append(Dropped())
    bot.hears("hi")
    [delivery] = eventually(lambda: scene.deliveries("unknown"))
    assert scene.sent(1) == [ANSWER]
    scene.api.post(f"/api/deliveries/{delivery['id']}/resend")
    assert scene.sent(2) == [ANSWER, ANSWER]


def test_a_refusal_names_its_cause_and_never_the_token(scene):
    bot = scene.connect()
    bot.faults["sendMessage"] += [
        Refused(400, "Bad Request: group chat was upgraded to a supergroup chat", migrate_to_chat_id=-1009),
        Refused(400, f"Bad Request: see {scene.telegram.origin}/bot{bot.token}/sendMessage"),
    ]
    bot.hears("one")
    bot.hears("two")
    quoting, moved = eventually(lambda: len(failed := scene.deliveries("failed")) == 2 and failed)
    assert "supergroup with the id -1009" in moved["error"]
    assert "/bot[secret]/sendMessage" in quoting["error"]
    seen = [quoting, scene.connection, scene.api.get("/api/notifications"), scene.server.output]
    assert bot.token.partition(":")[2] not in str(seen)


def test_while_telegram_is_down_health_says_so_and_the_reply_waits(scene):
    bot, go_on = scene.connect(), threading.Event()
    scene.model.script(say(go_on, "Late."))
    bot.hears("hi")
    eventually(lambda: scene.model.requests and not bot.updates)
    scene.telegram.stop()
    try:
        eventually(lambda: "could not be reached" in scene.connection["last_error"])
        assert scene.connection["health"] == "failing"
        go_on.set()
        eventually(lambda: "could not be reached" in scene.deliveries("pending")[0]["error"])
    finally:
        scene.telegram.start(urlsplit(scene.telegram.origin).port)
    assert scene.sent(1) == ["Late."]
    eventually(lambda: scene.connection["health"] == "ok")


def test_failed_polls_back_off_and_a_rival_poller_is_named(scene):
    bot = scene.bot
    bot.faults["getUpdates"] += [Refused(502, "Bad Gateway")] * 2
    scene.connect()
    failed_at = eventually(lambda: "getUpdates" in bot.calls and time.monotonic())
    eventually(lambda: bot.polls)
    assert time.monotonic() - failed_at > 1  # the two pauses are at least 0.5 and 1 second

    def rival_is_named():
        requests.post(f"{scene.telegram.origin}/bot{bot.token}/getUpdates", timeout=30)
        return "Another program takes" in scene.connection["last_error"]

    eventually(rival_is_named)


def test_a_new_token_and_even_another_bot_need_no_restart(scene):
    bot = scene.connect()
    scene.ask("first")
    bot.revoke_token()
    eventually(lambda: "does not accept the bot token" in scene.connection["last_error"])
    scene.api.patch(scene.path, {"credentials": {"bot_token": bot.token}})
    assert scene.ask("second") == ANSWER
    scene.bot = scene.telegram.new_bot()
    scene.api.patch(scene.path, {"credentials": {"bot_token": scene.bot.token}})
    assert scene.ask("the same update id and message id as the first") == ANSWER


def test_a_webhook_is_set_checked_and_removed_without_losing_an_update(scene):
    bot = scene.bot
    early = bot.hears("early")
    scene.connect({"webhook": True})
    assert eventually(lambda: bot.webhook)["url"] == scene.connection["webhook_url"]
    url = scene.server.url + urlsplit(bot.webhook["url"]).path
    for headers in ({}, {"X-Telegram-Bot-Api-Secret-Token": "wröng"}):
        assert (
            requests.post(url, json={"message": bot.message("forged")}, headers=headers, timeout=30).status_code == 401
        )
    bot.updates += [early, early]
    bot.post_updates(scene.server.url)
    scene.sent(1)

    scene.api.patch(scene.path, {"enabled": False})
    assert bot.webhook == {}
    bot.hears("waiting")
    bot.webhook_error = {"last_error_date": int(time.time()), "last_error_message": "Connection timed out"}
    scene.api.patch(scene.path, {"enabled": True})
    eventually(lambda: "cannot deliver to the webhook: Connection timed out" in scene.connection["last_error"])
    scene.api.patch(scene.path, {"settings": {"webhook": False}})
    assert scene.sent(2) == [ANSWER, ANSWER]
    assert scene.heard() == ["early", "waiting"]
    assert requests.post(url, json=early, timeout=30).status_code == 404


def test_after_kill_9_each_message_has_exactly_one_reply(scene):
    """One is being sent, one is being answered, and Telegram does not yet know that it was received."""
    bot, never = scene.connect(), threading.Event()
    bot.faults["sendMessage"].append(never)
    scene.ask("being sent", sender=user(1))
    scene.model.script(say("Lost ", never))
    unconfirmed = bot.hears("being answered", sender=user(2))
    eventually(lambda: len(scene.model.requests) == 2)
    scene.server.kill()
    bot.update(message=unconfirmed["message"])
    bot.hears("while it was down", sender=user(3))
    scene.deployment.serve(RETINUE_LEASE_SECONDS="6")
    eventually(lambda: len(bot.sent) >= 3 and scene.deliveries("unknown") and not scene.deliveries("pending"))
    assert [bot.texts(chat) for chat in (1, 2, 3)] == [[ANSWER]] * 3
