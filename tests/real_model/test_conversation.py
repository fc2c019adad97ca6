"""The whole path against a real model. It proves the wiring, not the quality of answers."""

import pytest

from tests.support.api import words

pytestmark = pytest.mark.timeout(1800)  # the first run downloads the model


def test_a_real_model_calls_a_tool_and_remembers_the_conversation(real_model, api):
    api.post("/api/providers", {"name": "llama", "kind": "openai-compatible", "base_url": real_model})
    options = {"temperature": 0, "max_output_tokens": 100}
    agent = api.post(
        "/api/agents",
        {
            "name": "Clock",
            "models": {"primary": {"provider": "llama", "model": "smol", "context_length": 4096, "options": options}},
            "guardrails": {"stay_on_topic": False},
            "tools": {"allowed": ["current_time"]},
        },
    )["id"]
    conversation = api.conversation(agent)

    def turn(text):
        events = api.stream(conversation, text)
        print(f"\n> {text}\n{words(events)}")
        assert events[-1]["status"] == "completed", api.events(conversation)
        assert words(events).strip() == events[-1]["text"].strip()
        return events

    first = turn("What time is it in Tokyo?")
    tools = [(event["name"], event["status"]) for event in first if event["type"] == "tool"]
    assert tools == [("current_time", "running"), ("current_time", "succeeded")], api.events(conversation)
    assert sum(event["type"] == "delta" for event in first) > 1

    second = turn("Which city did I just ask about?")
    assert "Tokyo" in words(second)

    usage = api.usage(agent)
    assert len(usage) >= 3  # the tool call and two replies
    assert all(call["input_tokens"] and call["output_tokens"] and not call["estimated"] for call in usage)
    prompts = [call["input_tokens"] for call in usage]
    assert prompts == sorted(set(prompts))  # each request holds the one before it
