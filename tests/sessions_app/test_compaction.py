import json

from tests.support.fake_model import fail, say


def size(request):
    """In tokens, at a real model's four characters each."""
    return sum(len(message["content"] or "") for message in request["messages"]) // 4 + request["max_tokens"]


def small_agent(api, model, *, real_context=4000, light_context=4000, **primary):
    def respond(body):
        if size(body) > (real_context if body["model"] == "main" else light_context):
            return fail(400, "This model's maximum context length is exceeded.")
        if body["model"] == "light":
            return say("The locker is 4711." if "4711" in json.dumps(body) else "Nothing of note.")
        return say("Noted. " * 40)

    model.respond = respond
    light = {"provider": api.provider(model), "model": "light", "context_length": light_context}
    return api.agent(model, primary={"context_length": 4000, **primary}, models={"light": light})


def talk(api, conversation, turns):
    assert api.say(conversation, "My locker is 4711.")["status"] == "completed"
    for number in range(turns):
        assert api.say(conversation, f"Message {number}. " + "filler " * 150)["status"] == "completed"


def test_a_long_conversation_is_summarized_by_the_light_model_before_it_overflows(api, model):
    agent = small_agent(api, model, light_context=1500)
    conversation = api.conversation(agent)
    talk(api, conversation, 20)
    assert all(size(request) <= (4000 if request["model"] == "main" else 1500) for request in model.requests)
    last = json.dumps(model.requests[-1])
    assert "The locker is 4711." in last
    assert "Message 0." not in last
    assert "Message 18." in last
    assert len(api.events(conversation, "compaction")) in range(2, 8)
    assert len(api.transcript(conversation)) == 42
    assert {(row["model"], row["purpose"]) for row in api.usage(agent)} == {("main", "chat"), ("light", "compaction")}


def test_a_context_that_is_smaller_than_configured_is_compacted_when_the_provider_says_so(api, model):
    agent = small_agent(api, model, context_length=100_000, options={"max_output_tokens": 500})
    talk(api, api.conversation(agent), 15)
    assert "The locker is 4711." in json.dumps(model.requests[-1])


def test_a_message_too_big_for_the_model_fails_alone(api, model):
    conversation = api.conversation(small_agent(api, model))
    assert api.say(conversation, "word " * 6000)["code"] == "context_overflow"
    assert api.say(conversation, "A short one")["status"] == "completed"


def test_a_broken_light_model_costs_no_answer_while_the_history_fits(api, model):
    agent = small_agent(api, model)
    model.respond = lambda body: fail(400, "No such model") if body["model"] == "light" else say("Noted.")
    conversation = api.conversation(agent)
    talk(api, conversation, 8)
    assert "No such model" in api.events(conversation, "retry")[0]["error"]


def test_supplied_history_is_compacted_too(api, model):
    messages = [{"role": "user", "content": "My locker is 4711."}]
    messages += [{"role": role, "content": "filler " * 150} for _ in range(20) for role in ("assistant", "user")]
    answer = api.post("/v1/chat/completions", {"model": small_agent(api, model), "messages": messages})
    assert answer["choices"][0]["message"]["content"].startswith("Noted.")
    assert "The locker is 4711." in json.dumps(model.requests[-1])
