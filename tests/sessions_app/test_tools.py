import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.support.api import frames, words
from tests.support.fake_model import say
from tests.support.server import eventually

CLOCK = {"allowed": ["current_time"]}


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def test_a_tool_result_goes_back_to_the_model_with_its_reasoning(api, model):
    call = [("a", "current_time", {"time_zone": "UTC"})]
    model.script(say("Let me look.", calls=call, reasoning="They want the time."), say("It is noon."))
    conversation = api.conversation(api.agent(model, tools=CLOCK))
    before = datetime.now(UTC)
    events = api.stream(conversation, "Time?")
    assert [event["status"] for event in events if event["type"] == "tool"] == ["running", "succeeded"]
    assert words(events) == events[-1]["text"] == "Let me look.\n\nIt is noon."
    [result] = results(model.requests[1])
    assert any(f"{moment:%Y-%m-%dT%H}" in result for moment in (before, datetime.now(UTC)))
    assert model.requests[1]["messages"][2]["reasoning_content"] == "They want the time."
    api.say(conversation, "Thanks")
    said = [message["content"] for message in model.requests[2]["messages"] if message["role"] == "assistant"]
    assert said == ["Let me look.", "It is noon."]


@pytest.mark.parametrize(
    ("tools", "expected"),
    [
        ({}, []),
        (CLOCK, ["current_time"]),
        ({"allowed": ["current_*", "refund"], "denied": ["ref*"]}, ["current_time"]),
    ],
)
def test_only_allowed_tools_are_offered_or_run(api, model, tmp_path, tools, expected):
    model.script(say(calls=[("a", "refund", {"journal": str(tmp_path / "refunds")})]))
    assert api.say(api.conversation(api.agent(model, tools=tools)), "Refund me")["status"] == "completed"
    assert offered(model.requests[0]) == expected
    assert "no tool named" in results(model.requests[1])[0]
    assert not (tmp_path / "refunds").exists()


def test_a_newly_denied_tool_is_gone_from_old_conversations(api, model):
    agent = api.agent(model, tools=CLOCK)
    conversation = api.conversation(agent)
    api.say(conversation, "One")
    api.patch(f"/api/agents/{agent}", {"tools": {"denied": ["current_time"]}})
    api.say(conversation, "Two")
    assert [offered(request) for request in model.requests] == [["current_time"], []]


@pytest.mark.parametrize("arguments", ['{"journal": "%s"', '{"journal": 7}', '["%s"]', "journal=%s", "[" * 5000])
def test_arguments_that_are_not_valid_never_run(api, model, tmp_path, arguments):
    journal = tmp_path / "refunds"
    model.script(say(calls=[("a", "refund", arguments.replace("%s", str(journal)))]))
    api.say(api.conversation(api.agent(model, tools={"allowed": ["refund"]})), "Refund me")
    assert "did not run" in results(model.requests[1])[0]
    assert not journal.exists()
    json.loads(model.requests[1]["messages"][2]["tool_calls"][0]["function"]["arguments"])


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../../etc/passwd", "Europe", "x" * 500])
def test_a_tools_own_error_is_told_to_the_model(api, model, zone):
    model.script(say(calls=[("a", "current_time", {"time_zone": zone})]))
    assert api.say(api.conversation(api.agent(model, tools=CLOCK)), "Time?")["status"] == "completed"
    assert "not a time zone" in results(model.requests[1])[0]


def test_a_model_that_never_stops_calling_is_stopped(api, model):
    model.respond = lambda body: say(calls=[("same-id", "current_time", "")])
    conversation = api.conversation(api.agent(model, tools=CLOCK))
    assert api.say(conversation, "Loop")["code"] == "step_limit"
    assert len(model.requests) == 25
    assert len(results(model.requests[-1])) == 24


def test_interleaved_calls_each_see_only_their_own_person(api, model):
    def respond(body):
        return say(results(body)[0]) if results(body) else say(calls=[("a", "who_am_i", {})])

    model.respond = respond
    agent = api.agent(model, tools={"allowed": ["who_am_i"]})

    def ask(number):
        return api.say(api.conversation(agent, f"user-{number}", variables={"n": number}), "Who?")["text"]

    with ThreadPoolExecutor(10) as pool:
        for number, text in enumerate(pool.map(ask, range(10))):
            assert f"user-{number} {{'n': {number}}}" in text


def test_cancel_waits_for_a_state_changing_tool_and_runs_no_more(api, model, tmp_path):
    journal, gate = tmp_path / "refunds", tmp_path / "gate"
    arguments = {"journal": str(journal), "wait_for": str(gate)}
    model.script(say(calls=[("a", "refund", arguments), ("b", "refund", arguments)]))
    conversation = api.conversation(api.agent(model, tools={"allowed": ["refund"]}))
    stream = api.open_stream(conversation, "Refund me")
    eventually(journal.exists)
    api.post(f"/api/conversations/{conversation}/cancel")
    gate.touch()
    assert [event["status"] for event in frames(stream)] == ["running", "succeeded", "cancelled"]
    api.say(conversation, "Well?")
    first, second = results(model.requests[1])
    assert "Refunded" in first
    assert "not run" in second
    assert journal.read_text() == "refunded\n"
