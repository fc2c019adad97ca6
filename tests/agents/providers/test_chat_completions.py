"""The dialects of Chat Completions."""

import asyncio
import json
import random
import socket
import threading
from itertools import pairwise

import pytest

from agents.process.loop import wait_for
from agents.providers import actions, http
from agents.providers.chat_stream import ChatStream
from agents.providers.client import ignore
from agents.providers.failures import Failures
from agents.providers.messages import JsonFormat, Message
from tests.support.fake_model import DROP, chunk, fail, raw, say, whole

END = (chunk("stop"), "[DONE]")


@pytest.fixture
def vendor(connect):
    return connect("openai-compatible")


def read(*pieces):
    stream = ChatStream(ignore, ignore, Failures("vendor"))
    for piece in pieces:
        stream.feed(piece)
    stream.end()
    return stream.reply()[0]


def events(*payloads):
    return "".join(f"data: {json.dumps(payload, ensure_ascii=False)}\r\n\r\n" for payload in payloads).encode()


def call(index, id, name, arguments, **extra):
    return chunk(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}, **extra}])


ONE, TWO = '{"n":1}', '{"n":2}'


@pytest.mark.parametrize(
    "deltas",
    [
        [(0, "a", "f", ONE), (0, "b", "f", TWO)],
        [(None, "a", "f", ONE), (None, "b", "f", ""), (None, None, None, TWO)],
        [(0, None, "f", ONE), (1, None, "f", TWO)],
        [(0, None, "f", ONE), (0, None, "f", TWO)],
        [(None, "", "f", ONE), (None, "", "f", ""), (None, "", "", TWO)],
        [(0, "a", "f", ONE), (0, "a", "f", TWO)],
        [(0, "a", "f", '{"n"'), (1, "b", "f", '{"n"'), (0, None, None, ":1}"), (1, None, None, ":2}")],
        [(0, "a", "f", '{"n"'), (0, "b", "f", '{"n"'), (0, "a", None, ":1}"), (0, "b", None, ":2}")],
        [(0, "a", "f", '{"n"'), (0, "a", "f", ":1}"), (0, "a", "f", ONE), (1, "b", "f", TWO)],
        [(0, "a", "f", '{"n"'), (0, "x", None, ":1}"), (1, "b", "f", TWO)],
        [(0, "a", "f", {"n": 1}), (1, "b", "f", {"n": 2})],
    ],
)
def test_two_calls_stay_two_however_they_are_numbered(deltas):
    calls = read(events(*(call(*delta) for delta in deltas), chunk("stop"))).message.calls
    assert [(each.name, each.arguments) for each in calls] == [("f", ONE), ("f", TWO)]
    assert len({each.id for each in calls} - {""}) == 2


def test_where_the_network_cuts_the_stream_makes_no_difference():
    usage = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 15}}
    body = b": OPENROUTER PROCESSING\r\n\r\n" + events(
        chunk(content="退货 "), chunk(content="🙂"), chunk("stop"), usage
    )
    body += b'event: x\ndata: {"choices":\ndata: [{"delta": {"content": "!"}}]}\n\ndata:[DONE]'
    dice = random.Random(2)
    for _ in range(300):
        cuts = [0, *sorted(dice.choices(range(len(body)), k=dice.randint(0, 30))), len(body)]
        reply = read(*(body[start:end] for start, end in pairwise(cuts)))
        assert (reply.message.text, reply.tokens.input, reply.tokens.output) == ("退货 🙂!", 9, 6)


def test_text_that_cannot_be_stored_does_not_cost_the_reply(vendor):
    assert vendor.ask(say("a\0b", "\ud83d", "c")).message.text == "ab?c"


def test_refusals_and_lists_of_parts_are_text(vendor):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "secret"}]}, {"type": "text", "text": "No. "}]
    assert vendor.ask(raw(chunk(content=parts), chunk(refusal="I cannot."), *END)).message.text == "No. I cannot."


def test_a_server_that_ignores_stream_is_understood(vendor):
    calls = [{"id": "a", "function": {"name": "f", "arguments": ""}}] * 2
    answer = {"choices": [{"message": {"content": "<think>x</think>Hi", "tool_calls": calls}}]}
    reply = vendor.ask(whole(answer | {"usage": {"prompt_tokens": 3, "completion_tokens": 4}}))
    assert (vendor.words, [each.arguments for each in reply.message.calls], reply.tokens.output) == (
        ["Hi"],
        ["{}"] * 2,
        4,
    )


@pytest.mark.parametrize(
    "reply",
    [
        whole({"error": "Out of memory"}),
        whole([{"error": {"message": "Out of memory"}}], 500),
        whole({"detail": "Out of memory"}),
        raw(chunk(content="Refund is"), {"object": "error", "message": "Out of memory"}, "[DONE]"),
        raw(chunk(content="Refund is"), b'error: {"code": 500, "message": "Out of memory"}\n\n', "[DONE]"),
        raw({"choices": [{"finish_reason": "error", "error": {"message": "Out of memory"}}]}, "[DONE]"),
        raw(chunk(content="Refund is"), "Out of memory", *END),
    ],
)
def test_an_error_in_any_shape_gives_its_cause(vendor, reply):
    error = vendor.failure(reply)
    assert ("Out of memory" in str(error), error.retryable) == (True, True)


def test_a_reply_is_finished_only_when_the_server_says_so(vendor):
    assert vendor.failure(raw(chunk(content="Refund is"), b'data: {"choi')).retryable
    assert vendor.failure(raw(chunk(content="Refund is"), chunk("abort"), "[DONE]")).retryable
    assert vendor.ask(raw(chunk(content="Hi"), chunk("stop"), DROP)).message.text == "Hi"
    assert vendor.ask(raw(chunk(content="Hi"), "[DONE]", threading.Event())).message.text == "Hi"


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        "the request exceeds the available context size, try increasing it",
        "Your input exceeds the context window of this model.",
        "The input token count (9) exceeds the maximum number of tokens allowed (8).",
        "The decoder prompt (length 9) is longer than the maximum model length of 8.",
        "Please reduce the length of the messages or completion.",
    ],
)
def test_context_overflow_is_recognized(vendor, message):
    assert vendor.failure(fail(400, message)).code == "context_overflow"
    assert vendor.failure(raw({"error": {"message": message}})).code == "context_overflow"


def test_what_waiting_cannot_mend_is_not_retried(vendor):
    assert not vendor.failure(whole({"error": {"message": "Pay", "code": "insufficient_quota"}}, 429)).retryable
    assert not vendor.failure(fail(401, "Who?")).retryable
    assert vendor.failure(fail(503, "Later", {"Retry-After": "Wed, 21 Oct 2099 07:28:00 GMT"})).retry_after > 1e6
    assert vendor.failure(fail(503, "Later", {"Retry-After": "nan"})).retry_after is None


def test_signatures_and_reasoning_details_go_back_unchanged(vendor):
    signature = {"google": {"thought_signature": "abc"}}
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "xyz"}
    details = [text | {"text": "One "}, text | {"text": "two"}, text | {"signature": "s"}, sealed]
    deltas = [chunk(reasoning_details=[detail]) for detail in details]
    message = vendor.ask(raw(*deltas, call(0, "a", "f", ONE), call(0, None, None, None, extra_content=signature), *END))
    vendor.ask(history=[Message("user", "Hi"), message.message, Message("tool", "Done", call_id="a")])
    replayed = vendor.server.requests[-1]["messages"][2]
    assert replayed["reasoning_details"] == [text | {"text": "One two", "signature": "s"}, sealed]
    assert [each["extra_content"] for each in replayed["tool_calls"]] == [signature]


def test_the_request_names_its_format_and_its_cap(vendor):
    vendor.ask(json_format=JsonFormat("guardrail_verdict", {"type": "object"}))
    body = vendor.server.requests[-1]
    schema = {"name": "guardrail_verdict", "schema": {"type": "object"}}
    assert (body["response_format"], body["max_tokens"]) == ({"type": "json_schema", "json_schema": schema}, 8192)


def test_a_connection_is_used_again_and_keeps_no_cookie(vendor):
    vendor.failure(fail(500, "Oops", {"Set-Cookie": "a=b"}))
    vendor.ask(raw(chunk(content="Hi"), *END, 0.01))
    vendor.ask()
    assert len(vendor.server.peers) == 1
    assert "Cookie" not in vendor.server.headers[-1]


def test_silence_times_out_but_a_slow_stream_does_not(vendor, monkeypatch):
    monkeypatch.setattr(http, "IDLE_SECONDS", 0.8)
    assert vendor.ask(say(*"x" * 20, gap=0.05)).message.text == "x" * 20
    error = vendor.failure(say("One", threading.Event()))
    assert ("sent nothing" in str(error), error.retryable) == (True, True)


def test_a_server_that_is_down_is_a_retryable_failure(vendor):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        changes = {"base_url": f"http://127.0.0.1:{unused.getsockname()[1]}/v1", "api_key": ""}
        actions.update_provider(vendor.provider, changes, actor=vendor.actor)
        error = vendor.failure()
    assert ("could not be reached" in str(error), error.retryable) == (True, True)


def test_the_environments_proxy_is_chosen_except_for_this_machine(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", "inside.test")
    assert http.proxy_for("https://outside.test/v1") == "http://proxy.test:3128"
    assert http.proxy_for("https://inside.test/v1") is http.proxy_for("https://localhost/v1") is None


def test_three_hundred_streams_run_at_once(vendor):
    everyone_is_here = threading.Event()

    def respond(body):
        if len(vendor.server.requests) == 300:
            everyone_is_here.set()
        return say("One", everyone_is_here, " two")

    async def together(calls):
        return await asyncio.gather(*calls)

    vendor.server.respond = respond
    assert {reply.message.text for reply in wait_for(together([vendor.call() for _ in range(300)]))} == {"One two"}
