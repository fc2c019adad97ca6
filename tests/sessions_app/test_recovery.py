import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import requests

from tests.support.api import frames, words
from tests.support.cluster import throwaway_redis
from tests.support.fake_model import say
from tests.support.server import eventually


def only_reply(api, conversation):
    [done] = eventually(lambda: api.events(conversation, "done"))
    return done


def test_every_acknowledged_message_gets_one_reply_after_a_kill(deployment, model):
    model.script(say("Half a rep", threading.Event()), say("First."), say("Second."))
    first = deployment.serve()
    conversation = first.api.conversation(first.api.agent(model))
    next(frames(first.api.open_stream(conversation, "One", {"Idempotency-Key": "one"})))
    first.api.open_stream(conversation, "Two")
    first.kill()
    api = deployment.serve().api
    assert words(api.stream(conversation, "One", {"Idempotency-Key": "one"})) == "First."
    eventually(lambda: len(api.events(conversation, "done")) == 2)
    assert [text for _, text in api.transcript(conversation)] == ["One", "First.", "Two", "Second."]


def test_a_kill_after_a_refund_returned_gives_one_refund_and_one_reply(deployment, model, tmp_path):
    journal = tmp_path / "refunds"
    model.script(
        say("On it.", calls=[("a", "refund", {"journal": str(journal)})]), say(threading.Event()), say("Done.")
    )
    first = deployment.serve()
    conversation = first.api.conversation(first.api.agent(model, tools={"allowed": ["refund"]}))
    first.api.open_stream(conversation, "Refund me")
    eventually(lambda: len(model.requests) == 2)
    first.kill()
    assert only_reply(deployment.serve().api, conversation)["text"] == "On it.\n\nDone."
    assert journal.read_text() == "refunded\n"
    assert "Refunded 20 EUR." in model.requests[2]["messages"][-1]["content"]


def test_a_kill_during_a_refund_asks_an_operator_instead_of_repeating_it(deployment, model, tmp_path):
    journal = tmp_path / "refunds"
    model.script(say(calls=[("a", "refund", {"journal": str(journal), "wait_for": str(tmp_path / "never")})]))
    first = deployment.serve()
    conversation = first.api.conversation(first.api.agent(model, tools={"allowed": ["refund"]}))
    first.api.open_stream(conversation, "Refund me")
    eventually(journal.exists)
    first.kill()
    api = deployment.serve().api
    assert only_reply(api, conversation)["code"] == "tool_outcome_unknown"
    [notification] = api.get("/api/notifications")["results"]
    assert "refund" in notification["text"]
    assert journal.read_text() == "refunded\n"


def test_a_turn_that_crashes_three_times_fails_visibly(deployment, model):
    model.respond = lambda body: say(threading.Event())
    server = deployment.serve()
    conversation = server.api.conversation(server.api.agent(model))
    server.api.open_stream(conversation, "Poison")
    for crashes in (1, 2, 3):
        eventually(lambda crashes=crashes: len(model.requests) == crashes)
        server.kill()
        server = deployment.serve()
    assert only_reply(server.api, conversation)["code"] == "crashed"
    model.script(say("Fine."))
    assert server.api.say(conversation, "Next")["text"] == "Fine."


def test_stopping_the_server_lets_turns_end_and_hands_back_the_slow_ones(deployment, model):
    rest = threading.Event()
    model.script(say("Quick", rest, " one."), say("Slow", threading.Event()), say("Slow one."))
    first = deployment.serve(RETINUE_DRAIN_SECONDS="3")
    api = first.api
    agent = api.agent(model)
    quick, slow = api.conversation(agent), api.conversation(agent)
    stream = frames(api.open_stream(quick, "Hi"))
    next(stream)
    next(frames(api.open_stream(slow, "Hi")))
    first.terminate()
    eventually(lambda: requests.get(f"{first.url}/healthz").status_code == 503)
    assert api.request("POST", f"/api/conversations/{quick}/messages", {"text": "Late"}).status_code == 503
    rest.set()
    assert list(stream)[-1]["text"] == "Quick one."
    assert first.process.wait(30) == 0
    assert "Traceback" not in first.output
    api = deployment.serve().api
    assert only_reply(api, slow)["text"] == "Slow one."
    assert api.events(slow, "recovery")[0]["crashes"] == 0


def test_a_hundred_streams_finish_on_a_pool_of_five(deployment, model):
    everyone_is_streaming = threading.Event()
    model.respond = lambda body: say("Start ", everyone_is_streaming, "end")
    api = deployment.serve(RETINUE_DATABASE_POOL_SIZE="5", RETINUE_LEASE_SECONDS="30").api
    agent = api.agent(model)
    with ThreadPoolExecutor(100) as pool:
        streams = [pool.submit(lambda: api.stream(api.conversation(agent), "Hi")) for _ in range(100)]
        eventually(lambda: len(model.requests) == 100)
        assert api.get(f"/api/agents/{agent}")["enabled"]
        everyone_is_streaming.set()
        assert {words(stream.result()) for stream in streams} == {"Start end"}


def test_fifty_conversations_lose_no_row_while_others_write(api, server, model):
    agent = api.agent(model)

    def talk(_):
        conversation = api.conversation(agent)
        assert [api.say(conversation, str(number))["status"] for number in range(4)] == ["completed"] * 4
        return len(api.transcript(conversation))

    with ThreadPoolExecutor(56) as pool:
        another_process = pool.submit(
            server.deployment.python, f"[Change.objects.create(subject='{agent}') for _ in range(300)]"
        )
        edits = [pool.submit(api.patch, f"/api/agents/{agent}", {"soul": str(number)}) for number in range(5)]
        assert set(pool.map(talk, range(50))) == {8}
        another_process.result()
        assert sorted(edit.result()["version"] for edit in edits) == [2, 3, 4, 5, 6]
    assert len(api.get(f"/api/agents/{agent}/usage?limit=1000")["results"]) == 200
    assert "locked" not in server.output


@pytest.mark.cluster
def test_a_client_that_reconnects_to_another_process_gets_every_word_once(deployment, model):
    fourth, last = threading.Event(), threading.Event()
    model.script(say("1 ", "2 ", "3 ", fourth, "4 ", "5 ", "6 ", "7 ", "8 ", "9 ", last, "10"))
    one, other = deployment.serve().api, deployment.serve().api
    conversation = one.conversation(one.agent(model))
    seen = []
    with one.open_stream(conversation, "Count") as dropped:
        for event in frames(dropped):
            seen.append(event)
            if words(seen) == "1 2 3 ":
                break
    for event in frames(other.follow(conversation, after=seen[0]["turn"])):
        seen.append(event)
        if words(seen) == "1 2 3 ":
            fourth.set()
        elif words(seen).endswith("9 "):
            last.set()
        if event["type"] == "done":
            break
    assert words(seen) == "1 2 3 4 5 6 7 8 9 10"
    assert len(model.requests) == 1


@pytest.mark.cluster
@pytest.mark.parametrize("redis_is", ["up", "down"])
def test_waiting_and_cancelling_work_across_processes(deployment, model, redis_is):
    model.script(say("Never ending", threading.Event()), say("Second."))
    variables = {"REDIS_URL": f"unix://{deployment.folder}/no-redis-here"} if redis_is == "down" else {}
    one, other = deployment.serve(**variables).api, deployment.serve(**variables).api
    conversation = one.conversation(one.agent(model))
    first = frames(one.open_stream(conversation, "One"))
    next(first)
    second = other.open_stream(conversation, "Two")
    other.post(f"/api/conversations/{conversation}/cancel")
    assert list(first)[-1]["status"] == "cancelled"
    assert words(frames(second)) == "Second."


@pytest.mark.cluster
def test_a_stalled_process_cannot_write_after_a_takeover(deployment, model):
    late = threading.Event()
    model.script(say("Stale", late, " reply"), say("Fresh reply"))
    stalled, other = deployment.serve(), deployment.serve()
    conversation = other.api.conversation(other.api.agent(model))
    stream = frames(stalled.api.open_stream(conversation, "Hi"))
    seen = [next(stream)]
    stalled.process.send_signal(signal.SIGSTOP)
    late.set()
    assert only_reply(other.api, conversation)["text"] == "Fresh reply"
    stalled.process.send_signal(signal.SIGCONT)
    assert words([*seen, *stream]) == "Fresh reply"
    assert other.api.transcript(conversation) == [("user", "Hi"), ("assistant", "Fresh reply")]


@pytest.mark.cluster
def test_a_reply_stays_live_on_another_process_when_all_connections_are_cut(deployment, model):
    second, third = threading.Event(), threading.Event()
    model.script(say("One ", second, "two ", third, "three"))
    with throwaway_redis() as (url, _):  # its own, since every client of it is cut off
        one, other = (deployment.serve(REDIS_URL=url, RETINUE_LEASE_SECONDS="30").api for _ in range(2))
        conversation = one.conversation(one.agent(model))
        own = one.open_stream(conversation, "Count")
        seen = []
        for event in frames(other.follow(conversation)):
            seen.append(event)
            if words(seen) == "One ":
                deployment.cut_database_connections()
                redis.from_url(url).client_kill_filter(_type="pubsub")
                second.set()
            elif words(seen) == "One two ":
                third.set()
            if event["type"] == "done":
                break
        assert words(seen) == words(frames(own)) == "One two three"
    assert len(model.requests) == 1
