"""What must hold for each kind of provider, with its real SDK against a local server."""

import asyncio
import json
import threading
import time

import msgspec
import pytest

from agents.process.loop import process_loop
from agents.providers import actions, http
from agents.providers.kinds import KINDS
from agents.providers.messages import JsonFormat, Message, ToolCall, ToolSpec
from tests.agents.providers.conftest import KEY
from tests.support.fake_server import DROP, fail, raw, say, whole
from tests.support.fake_vendors import FAKES, SIGNATURE

TOOLS = [ToolSpec("refund", "Refunds an order.", {"type": "object", "properties": {"order": {"type": "integer"}}})]
QUESTION = Message("user", "Refund 7")


@pytest.fixture(params=FAKES)
def vendor(request, connect):
    return connect(request.param)


def sent(vendor):
    return json.dumps(vendor.server.requests[-1])


def answered(message):
    stored = msgspec.json.decode(msgspec.json.encode(message), type=Message)
    return [QUESTION, stored, *(Message("tool", "Refunded.", call_id=call.id) for call in message.calls)]


def events_before_the_end(vendor):
    events = list(vendor.server.events(say("Refund is"), {"model": "m"}))
    return events[: next(number for number, event in enumerate(events) if "Refund is" in str(event)) + 1]


def until(condition):
    while not condition():
        time.sleep(0.01)


def test_a_reply_is_streamed_without_think_blocks_and_with_exact_usage(vendor):
    reply = vendor.ask(say("<thi", "nk>secret</th", "ink>Hi", " there", usage=(100, 20)))
    assert reply.message.text == "".join(vendor.words) == "Hi there"
    assert (reply.tokens.input, reply.tokens.output) == (100, 20)
    assert reply.tokens.cached == (0 if vendor.kind == "openai-compatible" else 50)
    assert "Be brief." in sent(vendor)
    assert vendor.ask(say("Hi", usage=None)).tokens is None


def test_reasoning_is_hidden_and_goes_back_only_to_the_model_that_wrote_it(vendor):
    calls = [("call_a", "refund", {"order": 7}), ("call_b", "refund", {"order": 8})]
    message = vendor.ask(say("Checking.", reasoning="Private thought", calls=calls), tools=TOOLS).message
    assert vendor.words == ["Checking."]
    assert [(call.id, call.name, json.loads(call.arguments)) for call in message.calls] == calls
    assert "Refunds an order." in sent(vendor)

    kept = "Private thought" if vendor.kind == "openai-compatible" else SIGNATURE
    vendor.ask(history=answered(message), tools=TOOLS)
    assert kept in sent(vendor)
    assert sent(vendor).count("Refunded.") == 2
    vendor.ask(history=answered(message), tools=TOOLS, model="another-model")
    assert kept not in sent(vendor)
    assert "Private thought" not in sent(vendor)


def test_calls_that_share_an_id_are_told_apart(vendor):
    reply = vendor.ask(say(calls=[("a", "refund", {"order": 7}), ("a", "refund", {"order": 8})]), tools=TOOLS)
    assert [json.loads(call.arguments)["order"] for call in reply.message.calls] == [7, 8]
    assert len({call.id for call in reply.message.calls}) == 2


@pytest.mark.parametrize("kind", sorted(FAKES.keys() - {"google"}))
def test_broken_arguments_are_reported_as_they_were_written(connect, kind):
    reply = connect(kind).ask(say(calls=[("a", "refund", '{"order": 7')]), tools=TOOLS)
    assert reply.message.calls[0].arguments == '{"order": 7'


def test_broken_arguments_in_the_history_are_sent_as_json(vendor):
    vendor.ask(history=answered(Message("assistant", calls=[ToolCall("a", "refund", "{order")])), tools=TOOLS)
    assert "invalid_arguments" in sent(vendor)


def test_a_truncated_reply_is_marked(vendor):
    reply = vendor.ask(say("Refund", finish="length"))
    assert (reply.truncated, reply.message.text) == (True, "Refund")


def test_a_stream_that_does_not_finish_is_a_retryable_failure(vendor):
    start = events_before_the_end(vendor)
    assert vendor.failure(say("Refund is", DROP)).retryable
    assert vendor.failure(raw(*start)).retryable
    assert vendor.failure(raw()).retryable
    error = vendor.failure(raw(*start, vendor.server.error_event("Overloaded just now")))
    assert error.retryable
    assert "Overloaded just now" in str(error)
    assert len(vendor.server.requests) == 4


def test_a_filtered_reply_is_not_retried(vendor):
    error = vendor.failure(say("Well", finish="content_filter"))
    assert ("content policy" in str(error), error.retryable) == (True, False)


def test_http_errors_name_their_cause_after_one_attempt(vendor):
    error = vendor.failure(fail(429, "Slow down", {"Retry-After": "7"}))
    assert (error.retryable, error.retry_after, "Slow down" in str(error)) == (True, 7, True)
    assert vendor.failure(fail(529, "Overloaded")).retryable
    assert vendor.failure(fail(400, "prompt is too long: 9 tokens > 8 maximum")).code == "context_overflow"
    assert "Bad gateway" in str(vendor.failure(whole("<html><title>Bad gateway</title></html>", 502)))
    secret = vendor.server.access_token if vendor.kind == "chatgpt" else KEY
    error = vendor.failure(fail(403, f"The key {secret} is blocked"))
    assert (error.retryable, str(error)) == (False, "vendor answered HTTP 403: The key [secret] is blocked.")
    assert len(vendor.server.requests) == 5


def test_a_redirect_is_not_followed(vendor):
    assert "redirects" in str(vendor.failure(whole("", 307, {"Location": f"{vendor.server.base_url}/models"})))


def test_an_endless_reply_is_cut_off(vendor, monkeypatch):
    monkeypatch.setattr(http, "MAX_BODY_BYTES", 5000)
    error = vendor.failure(say(*["word "] * 200))
    assert ("5,000 bytes" in str(error), error.retryable) == (True, False)


def test_cancelling_closes_the_stream(vendor):
    vendor.server.script(say("One", " two", threading.Event(), " three"))
    call = asyncio.run_coroutine_threadsafe(vendor.call(), process_loop())
    until(lambda: vendor.words or call.done())
    assert call.cancel()
    until(lambda: vendor.server.aborted == 1)


def test_the_lower_output_cap_is_sent_where_there_can_be_one(vendor):
    vendor.ask(options={"max_output_tokens": 4321}, max_output_tokens=5555)
    assert ("4321" in sent(vendor)) == (vendor.kind != "chatgpt")
    vendor.ask(max_output_tokens=1234)
    assert ("1234" in sent(vendor)) == (vendor.kind != "chatgpt")


def test_every_declared_option_changes_the_request(vendor):
    vendor.ask()
    plain = sent(vendor)
    for option in KINDS[vendor.kind].options:
        vendor.ask(options={option.name: option.choices[-1] if option.choices else option.maximum // 2})
        assert sent(vendor) != plain, option.name


@pytest.mark.parametrize("model", [None, "unknown-model"])
def test_a_json_format_is_asked_for(vendor, model):
    schema = {"type": "object", "properties": {"violated": {"type": ["integer", "null"]}}, "required": ["violated"]}
    reply = vendor.ask(say('{"violated": null}'), json_format=JsonFormat("guardrail_verdict", schema), model=model)
    assert reply.message.text == '{"violated": null}'
    assert "violated" in sent(vendor)


def test_the_hosts_credentials_are_never_sent(vendor, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "from-the-host")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "x-token: from-the-host")
    vendor.ask(model="first-used-here")
    headers = str(list(vendor.server.headers[-1].values()))
    assert "from-the-host" not in headers
    assert (vendor.server.access_token if vendor.kind == "chatgpt" else KEY) in headers


def test_models_are_listed(vendor):
    listed = actions.list_models(vendor.provider, actor=vendor.actor)
    assert [model.id for model in listed] == ["fake-large", "fake-small"]


def test_anthropic_gets_its_blocks_back_whole_and_ids_that_it_accepts(connect):
    vendor = connect("anthropic")
    message = vendor.ask(say(reasoning="Hm", calls=[("toolu_1", "refund", "{}")]), tools=TOOLS).message
    foreign = answered(Message("assistant", calls=[ToolCall("functions.refund:0", "refund", "{}")]))
    vendor.ask(history=[*foreign, *answered(message), *answered(message)], tools=TOOLS)
    blocks = [block for message in vendor.server.requests[-1]["messages"] for block in message["content"]]
    assert {"type": "thinking", "thinking": "Hm", "signature": SIGNATURE} in blocks
    assert {"type": "redacted_thinking", "data": "redacted"} in blocks
    ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
    assert ids == ["renamed_call_0", "toolu_1", "renamed_call_2"]
    assert ids == [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]


def test_anthropics_rarer_stop_reasons(connect):
    vendor = connect("anthropic")
    assert vendor.ask(say("Hi", finish="model_context_window_exceeded")).truncated
    assert vendor.ask(say("Hi", finish="something_new")).message.text == "Hi"
    assert vendor.failure(say("Hi", finish="pause_turn")).retryable


@pytest.mark.parametrize("kind", ["openai-responses", "chatgpt"])
def test_responses_are_not_stored_at_openai(connect, kind):
    vendor = connect(kind)
    vendor.ask(options={"reasoning_effort": "high"})
    body = vendor.server.requests[-1]
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
