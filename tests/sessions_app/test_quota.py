import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.api import frames, words
from tests.support.fake_model import say
from tests.support.judging import Scene, is_judge, verdict
from tests.support.server import CLUSTER, eventually


def limit(api, agent, tokens, **more):
    api.call("PUT", f"/api/agents/{agent}/quota", {"limit_tokens": tokens, "period_days": 30, **more})
    return agent


def used(api, agent):
    return api.get(f"/api/agents/{agent}/quota")["used_tokens"]


def burst(apis, agent, count, user=None):
    """How many of `count` simultaneous messages ended in each status."""
    doors = [apis[number % len(apis)] for number in range(count)]
    conversations = [door.conversation(agent, user or f"user-{number}") for number, door in enumerate(doors)]
    with ThreadPoolExecutor(count) as pool:
        return Counter(
            done["status"] for done in pool.map(lambda door, each: door.say(each, "Hi"), doors, conversations)
        )


def test_at_the_limit_a_chat_gets_the_figures_and_nothing_is_replayed(api, model):
    model.respond = lambda body: say("Fine.", usage=(1000, 50))
    agent = limit(api, api.agent(model), 1000)
    conversation = api.conversation(agent)
    assert api.say(conversation, "First")["status"] == "completed"
    events = api.stream(conversation, "Blocked words")
    done, period_end = events[-1], api.get(f"/api/agents/{agent}/quota")["period_end"]
    assert (done["status"], done["code"], len(model.requests)) == ("blocked", "quota_exceeded", 1)
    assert done["quota"] == {"used_tokens": 1050, "limit_tokens": 1000, "period_end": period_end}
    assert "1,050 of 1,000" in words(events)
    assert period_end[:4] in words(events)
    api.post(f"/api/agents/{agent}/quota/reset")
    assert api.say(conversation, "Later")["status"] == "completed"
    assert [message["content"] for message in model.requests[1]["messages"][1:]] == ["First", "Fine.", "Later"]


@pytest.mark.parametrize("stream", [False, True])
def test_the_openai_endpoint_gives_429(api, model, stream):
    agent = limit(api, api.agent(model), 1)
    api.say(api.conversation(agent), "Spend it")
    client = openai.OpenAI(base_url=f"{api.url}/v1", api_key=api.token)
    with pytest.raises(openai.RateLimitError, match="15 of 1 tokens"):
        client.chat.completions.create(model=agent, messages=[{"role": "user", "content": "Hi"}], stream=stream)
    assert len(model.requests) == 1


def test_twenty_messages_at_once_with_room_for_one_make_one_call(deployment, model):
    model.respond = lambda body: say("Fi", "ne.", gap=0.2, usage=(100, 50))
    apis = [deployment.serve(RETINUE_LEASE_SECONDS="30").api for _ in range(2 if CLUSTER else 1)]
    agent = limit(apis[0], apis[0].agent(model), 100)
    assert burst(apis, agent, 20) == {"completed": 1, "blocked": 19}
    assert (len(model.requests), used(apis[0], agent)) == (1, 150)
    assert model.requests[0]["max_tokens"] > 0


def test_turns_that_only_reservations_hold_back_wait_and_are_answered(api, model):
    agent = limit(api, api.agent(model, max_replicas=1), 5000)
    assert burst([api], agent, 50) == {"completed": 50}
    assert used(api, agent) == 50 * 15


def test_turns_far_from_the_limit_do_not_wait_for_each_other(api, model):
    release = threading.Event()
    model.respond = lambda body: say(release, "Fine.")
    agent = limit(api, api.agent(model), 10_000_000)
    streams = [api.open_stream(api.conversation(agent), "Hi") for _ in range(10)]
    eventually(lambda: len(model.requests) == 10)
    release.set()
    assert {words(frames(stream)) for stream in streams} == {"Fine."}


def test_with_checks_and_tools_at_most_one_call_and_its_reply_check_end_above_the_limit(api, model):
    rng = random.Random(5)

    def respond(body):
        if is_judge(body):
            return verdict(None, usage=(290, 10))
        if body["messages"][-1]["role"] != "tool" and rng.random() < 0.5:
            return say(calls=[("a", "current_time", "")], usage=(600, 400))
        return say("Fi", "ne.", gap=rng.random() / 20, usage=(600, 400))

    model.respond = respond
    small = {"options": {"max_output_tokens": 400}}
    for tokens in (700, 9000, 70_000):
        agent = api.agent(model, small, role="Clerk", guardrails={"rules": ["Be kind."]}, tools={"allowed": ["*"]})
        outcomes = burst([api], limit(api, agent, tokens), 45)
        assert set(outcomes) <= {"completed", "blocked"}
        assert tokens <= used(api, agent) < tokens + 1000 + 300
        ledger = api.get(f"/api/agents/{agent}/usage?limit=1000")["results"]
        assert used(api, agent) == sum(row["input_tokens"] + row["output_tokens"] for row in ledger)


def test_the_quota_is_checked_between_the_calls_of_one_turn(api, model):
    scene = Scene(model, usage=(100, 50))
    agent = limit(api, api.agent(model, role="Clerk", guardrails={}), 100)
    assert api.say(api.conversation(agent), "Hi")["status"] == "blocked"
    assert (len(scene.checks), scene.agent_requests, used(api, agent)) == (1, [], 150)


def test_the_reply_that_takes_the_last_tokens_is_still_checked_and_delivered(api, model):
    Scene(model, usage=(100, 50))
    agent = limit(api, api.agent(model, guardrails={"rules": ["Be kind."], "check_messages_first": False}), 100)
    assert api.say(api.conversation(agent), "Hi")["text"] == "Fine."
    assert used(api, agent) == 300


def test_a_quota_set_during_a_turn_counts_it(api, model):
    release = threading.Event()
    model.script(say("Fi", release, "ne."))
    agent = api.agent(model)
    stream = frames(api.open_stream(api.conversation(agent), "Hi"))
    next(stream)
    limit(api, agent, 10)
    release.set()
    list(stream)
    assert api.say(api.conversation(agent), "Hi")["quota"]["used_tokens"] == 15


def test_a_waiting_turn_can_be_cancelled_and_goes_on_when_the_quota_is_removed(api, model):
    model.script(say("Holding", threading.Event()))
    agent = limit(api, api.agent(model), 100)
    holder, cancelled, waiting = (api.conversation(agent) for _ in range(3))
    next(frames(api.open_stream(holder, "Hi")))
    streams = [api.open_stream(each, "Hi") for each in (cancelled, waiting)]
    api.post(f"/api/conversations/{cancelled}/cancel")
    assert list(frames(streams[0]))[-1]["status"] == "cancelled"
    assert len(model.requests) == 1
    api.call("DELETE", f"/api/agents/{agent}/quota")
    assert words(frames(streams[1])) == "Hello there."
    api.post(f"/api/conversations/{holder}/cancel")


def test_a_new_period_opens_without_beat(api, server, model):
    agent = limit(api, api.agent(model), 1)
    conversation = api.conversation(agent)
    assert [api.say(conversation, "Hi")["status"] for _ in range(2)] == ["completed", "blocked"]
    server.deployment.python(
        "from datetime import timedelta; from django.db.models import F; ago = lambda f: F(f) - timedelta(days=31)\n"
        f"Usage.objects.filter(agent='{agent}').update(created_at=ago('created_at'))\n"
        "dates = ('starts_at', 'period_start', 'period_end')\n"
        f"Quota.objects.filter(agent='{agent}').update(**{{field: ago(field) for field in dates}})"
    )
    assert [api.say(conversation, "Hi")["status"] for _ in range(2)] == ["completed", "blocked"]


def test_a_daily_limit_holds_one_end_user_and_no_other(api, model):
    model.respond = lambda body: say("Fi", "ne.", gap=0.1, usage=(100, 50))
    agent = limit(api, api.agent(model), 10_000_000, user_daily_tokens=200)
    assert burst([api], agent, 8, user="greedy") == {"completed": 2, "blocked": 6}
    assert "daily" in api.say(api.conversation(agent, "greedy"), "Hi")["text"]
    assert api.say(api.conversation(agent, "other"), "Hi")["status"] == "completed"


def test_a_dead_processs_reservation_expires_and_is_charged_an_estimate(deployment, model):
    model.script(say("Half", threading.Event()))
    first = deployment.serve()
    agent = limit(first.api, first.api.agent(model), 3000)
    conversation = first.api.conversation(agent)
    next(frames(first.api.open_stream(conversation, "Hi")))
    first.kill()
    api = deployment.serve().api
    assert api.say(api.conversation(agent), "Hi")["status"] == "completed"
    eventually(lambda: api.events(conversation, "done"))
    [estimate] = [row for row in api.usage(agent) if row["estimated"]]
    assert used(api, agent) == estimate["input_tokens"] + estimate["output_tokens"] + 2 * 15 > 100
    assert deployment.python("print(Quota.objects.get().reserved_tokens)") == "0"
