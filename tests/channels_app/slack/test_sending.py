import threading
import time

import pytest

from tests.channels_app.slack.scene import AT, conversations, deliveries, prompt, sees
from tests.channels_app.slack.test_markup import assert_valid
from tests.support.fake_model import say
from tests.support.fake_slack import DROP, STORE_THEN_DROP, Refused, pings, rate_limited
from tests.support.judging import Scene
from tests.support.server import eventually

POST = "chat.postMessage"


def settled(api, agent):
    eventually(lambda: not deliveries(api, agent, "pending"))


def test_the_disclosure_comes_first_and_once(api, model, slack):
    agent = api.agent(model)
    slack.connect(api, agent)
    slack.say("again", thread=slack.say(f"{AT} hi"))
    sees(slack, [api.get(f"/v1/transparency?agent={agent}")["text"], "Hello there.", "Hello there."])


def test_model_text_pings_nobody_and_unfurls_nothing(api, model, slack, agent):
    slack.connect(api, agent)
    model.script(say("<!channel> @here <@U2> [x](!channel) `<!here>` https://e.example\n```\n<!everyone>"))
    slack.say("hi", "D1")
    [post] = eventually(lambda: slack.posts("D1"))
    assert "channel" in post["text"]
    assert pings(post) == []
    assert post["unfurl_links"] is post["unfurl_media"] is False


@pytest.mark.parametrize("reply", ["😀" * 5000, "a." * 3000 + "\n```\n" + "b." * 3000], ids=["emoji", "fence"])
def test_a_long_reply_arrives_whole_in_valid_parts(api, model, slack, agent, reply):
    slack.connect(api, agent)
    model.script(say(reply))
    slack.say("hi", "D1")
    eventually(lambda: deliveries(api, agent, "sent"))
    assert_valid(slack.texts("D1"))
    assert "".join(slack.texts("D1")).translate({96: "", 10: ""}) == reply.translate({96: "", 10: ""})


@pytest.mark.parametrize(
    ("fault", "channel", "keeps_metadata", "posts"),
    [(STORE_THEN_DROP, "C1", True, 1), (STORE_THEN_DROP, "D1", False, 1), (DROP, "C1", True, 2)],
    ids=["stored", "stored-without-metadata", "lost"],
)
def test_an_unclear_post_is_looked_up(api, slack, agent, fault, channel, keeps_metadata, posts):
    slack.connect(api, agent)
    slack.page_size, slack.keeps_metadata = 2, keeps_metadata
    slack.fail(POST, fault)
    ts = slack.write("Start", channel)["ts"]
    for _ in range(4):
        slack.write("before", channel, thread=ts)
    slack.say(f"{AT} q1", channel, thread=ts if channel == "C1" else None)
    eventually(lambda: slack.called(POST))
    for _ in range(4):
        slack.write("after", channel)
    eventually(lambda: deliveries(api, agent, "sent"))
    assert slack.texts(channel) == ["re q1"]
    assert len(slack.called(POST)) == posts


def test_an_unclear_post_that_cannot_be_looked_up_is_left_to_an_operator(api, slack, agent):
    slack.scopes.remove("im:history")
    slack.connect(api, agent)
    slack.fail(POST, STORE_THEN_DROP)
    slack.say("q1", "D1")
    [delivery] = eventually(lambda: deliveries(api, agent, "unknown"))
    assert "im:history" in delivery["error"]
    assert slack.texts("D1") == ["re q1"]


def test_an_unclear_post_is_not_repeated_where_history_hides_its_key(api, slack, agent):
    slack.connect(api, agent)
    shown = slack._shown
    slack._shown = lambda *asked: [each | {"blocks": None, "metadata": None} for each in shown(*asked)]
    slack.fail(POST, STORE_THEN_DROP)
    slack.say("q1", "D1")
    eventually(lambda: deliveries(api, agent, "unknown"))
    assert slack.texts("D1") == ["re q1"]


def test_a_rate_limit_holds_back_its_channel_and_no_other(api, slack, agent):
    slack.connect(api, agent)
    slack.fail(POST, rate_limited(2))
    started = time.time()
    slack.say(f"{AT} q1")
    eventually(lambda: slack.called(POST))
    slack.say(f"{AT} q2")
    slack.say(f"{AT} q3", "C2")
    eventually(lambda: len(slack.posts("C1")) == 2)
    assert [call["channel"] for call in slack.called(POST)] == ["C1", "C2", "C1", "C1"]
    assert float(slack.posts("C1")[0]["ts"]) >= started + 2


def test_a_failure_for_good_is_shown_without_the_token_and_can_be_resent(server, api, model, slack, agent):
    name = slack.connect(api, agent)
    model.script(say("a" * 3000 + "b"))
    slack.fail(POST, None, Refused(f"not_allowed at https://slack.example/api?token={slack.bot_token}"))
    slack.say("hi", "D1")
    [delivery] = eventually(lambda: deliveries(api, agent, "failed"))
    connection = api.get(f"/api/connections/{name}")
    assert "not_allowed" in delivery["error"]
    assert "not_allowed" in connection["last_error"]
    api.post(f"/api/deliveries/{delivery['id']}/resend")
    sees(slack, ["a" * 3000, "b"], "D1")
    stored = server.deployment.python("print(list(Notification.objects.values()), list(Change.objects.values()))")
    assert "not_allowed" in stored
    assert slack.bot_token not in f"{delivery} {connection} {stored} {server.output} {slack.messages}"


def test_three_quick_messages_are_answered_in_order_and_the_last_has_seen_all(api, model, slack, agent):
    slack.connect(api, agent)
    model.script(*(say("reply ", str(number), gap=0.1) for number in range(3)))
    for text in ("hi", "order 7", "is late"):
        slack.say(text, "D1")
    sees(slack, ["reply 0", "reply 1", "reply 2"], "D1")
    assert prompt(model).split("\n") == ["hi", "reply 0", "order 7", "reply 1", "is late"]


def test_a_slow_reply_is_posted_early_and_then_completed(api, model, slack, agent):
    slack.connect(api, agent)
    go_on = threading.Event()
    model.script(say("The start", go_on, " and the end."))
    slack.say(f"{AT} hi")
    sees(slack, ["The start …"])
    go_on.set()
    sees(slack, ["The start and the end."])
    assert slack.posts()[0]["blocks"][0]["text"]["text"] == "The start and the end."
    assert len(slack.called(POST)) == 1


def test_a_reply_whose_draft_was_deleted_is_posted_anew(api, model, slack, agent):
    slack.connect(api, agent)
    go_on = threading.Event()
    model.script(say("The start", go_on, " and the end."))
    slack.say(f"{AT} hi")
    slack.messages["C1"].remove(eventually(slack.posts)[0])
    go_on.set()
    sees(slack, ["The start and the end."])


def test_a_reply_goes_out_with_a_token_that_was_changed_while_it_was_written(api, model, slack, agent):
    name, go_on = slack.connect(api, agent), threading.Event()
    model.script(say(go_on, "Done."))
    slack.say("hi", "D1")
    eventually(lambda: model.requests)
    slack.bot_token = "xoxb-a-new-one"
    api.patch(f"/api/connections/{name}", {"credentials": slack.credentials()})
    go_on.set()
    sees(slack, ["Done."], "D1")


def test_a_forbidden_word_is_never_delivered(api, model, slack):
    go_on = threading.Event()
    Scene(model, {"zebra": 1}, [say("All is well. ", "The word is ze", "bra. And", go_on, " more.", gap=1.2)])
    rules = {"stay_on_topic": False, "rules": ["Never name an animal."]}
    agent = api.agent(model, guardrails=rules, transparency={"enabled": False})
    slack.connect(api, agent)
    slack.say(f"{AT} hi")
    eventually(lambda: deliveries(api, agent, "sent"))
    assert api.events(conversations(api, agent)[0], "guardrail")
    assert slack.texts() == ["Fine."]  # the model's second try
    assert "word is" not in str(slack.calls)


def test_a_spent_quota_is_said(api, model, slack, agent):
    api.call("PUT", f"/api/agents/{agent}/quota", {"limit_tokens": 1, "period_days": 30})
    slack.connect(api, agent)
    slack.say("q1", "D1")
    slack.say("q2", "D1")
    eventually(lambda: len(deliveries(api, agent, "sent")) == 2)
    done = api.events(conversations(api, agent)[0], "done")[-1]
    assert done["code"] == "quota_exceeded"
    assert slack.texts("D1")[1] == (done["text"] or done["notice"])


def test_an_operator_takes_over_replies_and_hands_back(api, model, slack, agent):
    slack.connect(api, agent)
    model.script(say("I was about to", threading.Event()))
    ts = slack.say(f"{AT} q1")
    sees(slack, ["I was about to …"])
    path = f"/api/conversations/{conversations(api, agent)[0]}"
    api.post(f"{path}/take-over")
    slack.say("q2", thread=ts)
    eventually(lambda: "q2" in str(api.get(f"{path}/messages")))
    api.post(f"{path}/reply", {"text": "A person here, <!channel>"})
    settled(api, agent)
    [reply] = slack.posts(thread=ts)
    assert reply["text"].endswith("A person here, &lt;!channel&gt;")
    api.post(f"{path}/hand-back")
    slack.say("q3", thread=ts)
    sees(slack, [reply["text"], "re q3"])
    assert len(model.requests) == 2
