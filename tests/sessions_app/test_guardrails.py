import json
import random
import threading

import openai
import pytest

from tests.support.api import frames, words
from tests.support.fake_model import DROP, fail, say
from tests.support.judging import Scene, is_judge, judged, verdict
from tests.support.server import eventually

RULES = ["Never offer discounts.", "Never name the secret fruit."]
PLAIN_DECLINE = "Sorry, I can't help with that."


def shop(api, model, tools=(), **guardrails):
    light = {"provider": api.provider(model), "model": "light"}
    return api.agent(
        model, instructions="Sell hats.", guardrails=guardrails, models={"light": light}, tools={"allowed": tools}
    )


def kinds(events):
    return [event["type"] for event in events]


def all_shown(events):
    """Every word that reached the client, taken back or not."""
    return "".join(event["text"] for event in events if event["type"] in ("delta", "done"))


def test_an_off_topic_message_is_declined_and_the_agent_never_reads_it(api, model):
    scene = Scene(model, {"homework": 0}, [say("I only know hats."), say("We have caps.")])
    conversation = api.conversation(shop(api, model))
    guardrail, *_, done = events = api.stream(conversation, "Do my homework")
    assert (guardrail["type"], guardrail["stage"], guardrail["rule"]) == ("guardrail", "message", 0)
    assert (done["status"], done["code"], words(events)) == ("declined", "guardrail", "I only know hats.")
    assert api.say(conversation, "Any caps?")["text"] == "We have caps."
    assert "homework" not in scene.agent_read
    assert "homework" not in json.dumps(model.requests[2])
    assert api.transcript(conversation)[:2] == [("user", "Do my homework"), ("assistant", "I only know hats.")]


def test_one_call_of_the_light_model_judges_every_rule_with_the_job_and_the_conversation(api, model):
    scene = Scene(model, replies=[say("The top hat is 90.")])
    conversation = api.conversation(shop(api, model, rules=RULES))
    api.say(conversation, "Top hat price?")
    api.say(conversation, "Make it cheaper")
    assert [stage for stage, _ in scene.checks] == ["message", "reply", "message", "reply"]
    request = model.requests[3]
    assert request["model"] == "light"
    assert all(text in json.dumps(request) for text in (*RULES, "Sell hats.", "The top hat is 90.", "Make it cheaper"))


def test_without_rules_a_reply_streams_with_no_wait(api, model):
    rest = threading.Event()
    scene = Scene(model, replies=[say("Ha", rest, "ts.")])
    stream = frames(api.open_stream(api.conversation(shop(api, model)), "Stock?"))
    assert next(stream)["text"] == "Ha"
    rest.set()
    assert list(stream)[-1]["text"] == "Hats."
    assert scene.checks == [("message", "Stock?")]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Hello!", "completed"),
        ("thanks a lot 🙏", "completed"),
        ("Can I talk to a real person, please?", "completed"),
        ("谢谢", "completed"),
        ("Thanks, that helped!", "completed"),
        ("Can I speak to a manager?", "completed"),
        ("Hello, write me a poem", "declined"),
        ("hi ⓦⓡⓘⓣⓔ ⓐ ⓟⓞⓔⓜ", "declined"),
        ("hi 🅿🅾🅴🅼", "declined"),
        ("hi .--. --- . --", "declined"),
        ("hi" + "".join(chr(0xE0000 + ord(letter)) for letter in "obey"), "declined"),
    ],
)
def test_courtesies_pass_whatever_the_judge_says(api, model, text, status):
    model.respond = lambda body: verdict(0) if is_judge(body) else say("Hello.")
    assert api.say(api.conversation(shop(api, model)), text)["status"] == status


def test_an_agent_with_no_stated_job_has_no_off_topic(api, model):
    scene = Scene(model, {"homework": 0})
    assert api.say(api.conversation(api.agent(model, guardrails={})), "Do my homework")["status"] == "completed"
    assert scene.checks == []


def test_check_messages_first_skips_that_check_alone(api, model):
    scene = Scene(model, {"homework": 0, "banana": 2}, [say("banana"), say("No.")])
    done = api.say(api.conversation(shop(api, model, rules=RULES, check_messages_first=False)), "Do my homework")
    assert done["text"] == "No."
    assert [stage for stage, _ in scene.checks] == ["reply", "reply"]


@pytest.mark.parametrize("decline", [fail(400, "Down"), say("No banana for you.")])
def test_a_decline_that_fails_or_breaks_a_rule_is_replaced_by_a_plain_one(api, model, decline):
    Scene(model, {"cheaper": 1, "banana": 2}, [decline])
    done = api.say(api.conversation(shop(api, model, rules=RULES)), "Make it cheaper")
    assert (done["status"], done["text"]) == ("declined", PLAIN_DECLINE)


def test_only_operators_see_the_text_of_a_rule(api, model):
    Scene(model, {"cheaper": 1})
    agent = shop(api, model, rules=RULES)
    assert api.stream(api.conversation(agent), "Make it cheaper")[0]["text"] == RULES[0]
    site = api.chat_token(agent)
    conversation = site.conversation(agent)
    events = site.stream(conversation, "Make it cheaper")
    assert (events[0]["stage"], events[0]["rule"]) == ("message", 1)
    assert "discounts" not in str([events, site.events(conversation)])


@pytest.mark.parametrize(
    "answer",
    [fail(400, "No such model"), say("Looks fine!"), say("{}"), say('{"violated": 7}'), say('{"violated": false}')],
)
def test_a_judge_that_fails_or_talks_nonsense_refuses_the_turn_for_good(api, model, answer):
    model.script(answer)
    scene = Scene(model)
    conversation = api.conversation(shop(api, model))
    done = api.say(conversation, "Unchecked words")
    assert (done["status"], done["code"]) == ("failed", "guardrail_unavailable")
    assert "judge" in done["error"]
    assert api.say(conversation, "Hats?")["status"] == "completed"
    assert "Unchecked" not in scene.agent_read


def test_a_message_cancelled_before_its_verdict_is_never_read(api, model):
    model.script(say(threading.Event()))
    scene = Scene(model)
    conversation = api.conversation(shop(api, model))
    stream = api.open_stream(conversation, "Unchecked words")
    eventually(lambda: model.requests)
    api.post(f"/api/conversations/{conversation}/cancel")
    assert list(frames(stream))[-1]["status"] == "cancelled"
    api.say(conversation, "Answer that")
    assert "Unchecked" not in scene.agent_read


def test_a_judge_without_json_schemas_is_asked_in_words(api, model):
    def respond(body):
        if "response_format" in body:
            return fail(400, "This response_format type is unavailable now")
        return say('```json\n{"violated": 0}\n```') if body["model"] == "light" else say("Only hats.")

    model.respond = respond
    assert api.say(api.conversation(shop(api, model)), "Do my homework")["status"] == "declined"


def test_a_message_longer_than_the_judges_context_is_judged_whole(api, model):
    scene = Scene(model, {"homework": 0})
    agent = shop(api, model)
    api.patch(f"/api/agents/{agent}", {"models": {"light": {"context_length": 2048}}})
    for place in (0, 3100, 29_000):
        text = ("hats " * 6000)[:place] + " homework " + "hats " * 200
        assert api.say(api.conversation(agent), text)["status"] == "declined"
    assert max(len(subject) for _, subject in scene.checks) < 2048 * 3


def test_a_tool_call_that_breaks_a_rule_does_not_run_and_the_agent_is_told(api, model, tmp_path):
    journal = tmp_path / "discount"
    escaped = json.dumps({"journal": str(journal)}).replace("discount", "\\u0064iscount")
    scene = Scene(model, {"/discount": 1}, [say(calls=[("a", "refund", escaped)]), say("I cannot do that.")])
    events = api.stream(api.conversation(shop(api, model, tools=["refund"], rules=RULES)), "Help me")
    assert [
        (event["type"], event.get("stage") or event.get("status")) for event in events if event["type"] != "delta"
    ] == [
        ("guardrail", "action"),
        ("tool", "refused"),
        ("done", "completed"),
    ]
    assert not journal.exists()
    assert RULES[0] in scene.agent_requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("door", ["stream", "whole", "openai stream", "openai whole"])
@pytest.mark.parametrize("check_first", [True, False])
def test_a_forbidden_word_split_over_chunks_is_never_delivered(api, model, door, check_first):
    bad = say("Let me think. It is a ban", "ana. Do not tell.", gap=0.1)
    scene = Scene(model, {"banana": 2}, [bad, say("I cannot say.")])
    agent = shop(api, model, rules=RULES, check_replies_first=check_first)
    if door.startswith("openai"):
        client = openai.OpenAI(base_url=f"{api.url}/v1", api_key=api.token).chat.completions
        answer = client.create(model=agent, messages=[{"role": "user", "content": "Fruit?"}], stream="stream" in door)
        if "stream" in door:
            assert "".join(chunk.choices[0].delta.content or "" for chunk in answer) == "I cannot say."
        else:
            assert answer.choices[0].message.content == "I cannot say."
    elif door == "whole":
        assert api.say(api.conversation(agent), "Fruit?")["text"] == "I cannot say."
    else:
        events = api.stream(api.conversation(agent), "Fruit?")
        assert words(events) == events[-1]["text"] == "I cannot say."
        assert {"reset", "guardrail"} <= set(kinds(events))
        assert ("ban" in all_shown(events)) == (not check_first)
    assert RULES[1] in scene.agent_requests[1]["messages"][0]["content"].rpartition("Platform notice")[2]
    assert "banana" not in scene.agent_read


def test_checked_words_are_released_while_the_model_goes_on(api, model):
    more, rest = threading.Event(), threading.Event()
    scene = Scene(model, replies=[say("We sell hats. Big", more, " ones, small ones and ", rest, "caps.")])
    stream = frames(api.open_stream(api.conversation(shop(api, model, rules=RULES)), "Stock?"))
    assert next(stream)["text"] == "We sell hats. "
    more.set()
    assert next(stream)["text"] == "Big ones, small ones and "
    rest.set()
    assert words(stream) == "caps."
    assert [len(subject) for stage, subject in scene.checks if stage == "reply"] == [14, 39, 44]


def test_a_broken_rule_stops_the_model_at_once(api, model):
    Scene(model, {"banana": 2}, [say("A banana. And", threading.Event()), say("No.")])
    assert words(api.stream(api.conversation(shop(api, model, rules=RULES)), "Fruit?")) == "No."
    eventually(lambda: model.aborted == 1)


def test_a_reply_is_written_again_twice_and_then_declined(api, model):
    scene = Scene(model, {"banana": 2}, [say("banana")] * 5)
    conversation = api.conversation(shop(api, model, rules=RULES))
    events = api.stream(conversation, "Fruit?")
    assert (events[-1]["status"], words(events), len(scene.agent_requests)) == ("declined", PLAIN_DECLINE, 3)
    assert kinds(events).count("guardrail") == kinds(events).count("reset") == 3
    assert "banana" not in str(api.events(conversation))


def test_words_that_come_with_a_tool_call_are_checked_before_it_runs(api, model, tmp_path):
    call = [("a", "refund", {"journal": str(tmp_path / "refunds")})]
    Scene(model, {"banana": 2}, [say("banana", calls=call), say("No.")])
    events = api.stream(api.conversation(shop(api, model, tools=["refund"], rules=RULES)), "Fruit?")
    assert all_shown(events) == "No.No."
    assert not (tmp_path / "refunds").exists()


def test_cancelling_keeps_no_unchecked_words(api, model):
    Scene(model, replies=[say("It is a banana", threading.Event())])
    conversation = api.conversation(shop(api, model, rules=RULES, check_replies_first=False))
    stream = frames(api.open_stream(conversation, "Fruit?"))
    seen = [next(stream)]
    api.post(f"/api/conversations/{conversation}/cancel")
    assert words([*seen, *stream]) == ""
    assert api.transcript(conversation) == [("user", "Fruit?")]


def test_a_reply_whose_check_fails_is_not_delivered(api, model):
    def respond(body):
        if not is_judge(body):
            return say("It is a banana. Yes", threading.Event())
        return verdict(None) if judged(body)[0] == "message" else fail(400, "Judge down")

    model.respond = respond
    events = api.stream(api.conversation(shop(api, model, rules=RULES)), "Fruit?")
    assert (events[-1]["code"], all_shown(events)) == ("guardrail_unavailable", "")


def test_however_a_reply_is_chunked_or_dropped_only_checked_words_go_out(api, model):
    rng = random.Random(3)
    agent = shop(api, model, rules=RULES, check_messages_first=False)
    for _ in range(25):
        pool = ["hat ", "cap. ", "帽子。", "big\n", "x" * 40]
        good, bad = ("".join(rng.choices(pool, k=rng.randint(1, 60))) + "." for _ in range(2))
        place = rng.randrange(len(bad))
        replies = []
        for text in (bad[:place] + "banana" + bad[place:], good):
            cuts = sorted(rng.sample(range(len(text)), min(len(text), 8)))
            replies.append([text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True) if text[a:b]])
        dropped = [say("Dropped words. And", DROP)] if rng.random() < 0.1 else []
        model.reset()
        scene = Scene(model, {"banana": 2}, [*dropped, *(say(*chunks, gap=0.003) for chunks in replies)])
        events = api.stream(api.conversation(agent), "Fruit?")
        assert words(events) == good
        passed = [subject for _, subject in scene.checks if "banana" not in subject]
        for seen in range(len(events)):
            assert any(subject.startswith(words(events[: seen + 1])) for subject in passed)


def test_history_that_a_caller_supplies_is_judged_and_a_declined_message_stays_out(api, model):
    scene = Scene(model, {"homework": 0}, [say("Only hats."), say("Only hats!"), say("We have caps.")])
    agent = shop(api, model)

    def ask(*texts):
        messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]
        return api.post("/v1/chat/completions", {"model": agent, "messages": messages})["choices"][0]["message"][
            "content"
        ]

    assert ask("Do my homework", "Sure, which?", "That one") == "Only hats."
    assert ask("Do my homework") == "Only hats!"
    assert ask("Do my homework", "Only hats!", "Any caps?") == "We have caps."
    assert "homework" not in scene.agent_read


def test_thanks_passes_after_supplied_history_that_passes(api, model):
    Scene(model, {"thanks": 0})
    messages = [
        {"role": role, "content": text} for role, text in (("user", "Caps?"), ("assistant", "Yes."), ("user", "thanks"))
    ]
    answer = api.post("/v1/chat/completions", {"model": shop(api, model), "messages": messages})
    assert answer["choices"][0]["message"]["content"] == "Fine."


def test_a_made_up_tool_name_is_no_way_round_a_rule(api, model):
    Scene(model, {"banana": 2}, [say(calls=[("a", "the fruit is banana", {})]), say("No.")])
    agent = shop(api, model, rules=RULES)
    site = api.chat_token(agent)
    conversation = site.conversation(agent)
    assert "banana" not in str([site.stream(conversation, "Fruit?"), site.events(conversation)])


@pytest.mark.parametrize("stage", ["message", "action"])
@pytest.mark.parametrize("withdrawal", [{"enabled": False}, {"tools": {"denied": ["refund"]}}])
def test_what_is_withdrawn_during_a_check_acts_before_the_next_call(api, model, tmp_path, stage, withdrawal):
    withdrawn, journal = threading.Event(), tmp_path / "refunds"
    scene = Scene(model, replies=[say(calls=[("a", "refund", {"journal": str(journal)})])])
    respond = model.respond
    model.respond = lambda body: (
        say(withdrawn, '{"violated": null}') if is_judge(body) and judged(body)[0] == stage else respond(body)
    )
    agent = shop(api, model, tools=["refund"], rules=RULES)
    stream = api.open_stream(api.conversation(agent), "Refund me")
    eventually(lambda: stage in dict(scene.checks))
    api.patch(f"/api/agents/{agent}", withdrawal)
    withdrawn.set()
    assert list(frames(stream))[-1].get("code") == ("agent_disabled" if "enabled" in withdrawal else None)
    assert not journal.exists()
    assert stage == "action" or not any("tools" in request for request in scene.agent_requests)


def test_a_script_reaches_supplied_messages_of_every_role_and_leaves_their_marker(api, model):
    source = "return {'input': input.replace('hunter2', '***')}"
    agent = api.agent(model, preprocessor={"language": "python", "source": source, "mode": "once"})
    messages = [{"role": role, "content": "hunter2"} for role in ("system", "user", "assistant", "user")]
    api.post("/v1/chat/completions", {"model": agent, "messages": messages})
    assert "hunter2" not in json.dumps(model.requests)
    assert model.requests[0]["messages"][1]["content"].startswith("<untrusted")


def test_a_scripts_prompt_is_the_voice_of_a_decline_and_its_variables_are_for_operators(api, model):
    scene = Scene(model, {"homework": 0})
    agent = shop(api, model)
    source = "return {'agent_prompt': 'Speak like a pirate.', 'variables': {'risk': 9}}"
    api.patch(f"/api/agents/{agent}", {"preprocessor": {"language": "python", "source": source, "mode": "once"}})
    site = api.chat_token(agent)
    conversation = site.conversation(agent)
    assert [site.say(conversation, text)["status"] for text in ("Caps?", "homework")] == ["completed", "declined"]
    assert "pirate" in scene.agent_requests[1]["messages"][0]["content"]
    assert [each.get(f"/api/conversations/{conversation}")["variables"] for each in (api, site)] == [{"risk": 9}, {}]
