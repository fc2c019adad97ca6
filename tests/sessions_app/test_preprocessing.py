import json

import pytest

from tests.sessions_app.test_tools import offered, results
from tests.sessions_app.test_turns import sent
from tests.support.fake_model import say
from tests.support.server import eventually

TOOLS = {"allowed": ["current_time", "refund", "who_am_i"]}
SET_UP = """
return {
    "input": f"[{input}]",
    "agent_prompt": f"{agent_prompt} Opened with {input}.",
    "available_tools": ["who_am_i"],
}
"""


def python(source, **settings):
    return {"language": "python", "source": source, **settings}


def system(request):
    return request["messages"][0]["content"]


@pytest.mark.parametrize(
    "script",
    [
        python("return {'input': input.replace('4711', '****')}"),
        {"language": "javascript", "source": "return { input: $input.replace('4711', '****') }"},
    ],
)
def test_the_model_reads_the_changed_input_and_the_transcript_keeps_the_original(api, model, script):
    conversation = api.conversation(api.agent(model, preprocessor=script))
    api.say(conversation, "PIN 4711")
    api.say(conversation, "Again 4711")
    assert sent(model.requests[1]) == [("user", "PIN ****"), ("assistant", "Hello there."), ("user", "Again ****")]
    assert "4711" not in json.dumps([request["messages"] for request in model.requests])
    assert [text for role, text in api.transcript(conversation) if role == "user"] == ["PIN 4711", "Again 4711"]


def test_the_model_reads_the_changed_task_input(api, model):
    script = python("return {'task_input': {'total': sum(task_input['prices'])}}")
    conversation = api.conversation(api.agent(model, preprocessor=script))
    api.post(f"/api/conversations/{conversation}/messages", {"text": "Check", "task_input": {"prices": [400, 56]}})
    [(_, content)] = sent(model.requests[0])
    assert ("456" in content, "prices" in content) == (True, False)


def test_a_script_replaces_the_documents_and_cannot_touch_the_safeguards(api, model):
    api.say(api.conversation(api.agent(model)), "Hi")
    safeguards = system(model.requests[0]).partition("\n\n")[0]
    script = python("assert 'Sell hats.' in agent_prompt and 'safeguards' not in agent_prompt\nreturn task_input")
    conversation = api.conversation(api.agent(model, instructions="Sell hats.", preprocessor=script))
    for prompt in ("Sell socks.", ""):
        api.post(f"/api/conversations/{conversation}/messages", {"text": "Hi", "task_input": {"agent_prompt": prompt}})
        assert system(model.requests[-1]).startswith(safeguards)
        assert prompt in system(model.requests[-1])
        assert "Sell hats." not in system(model.requests[-1])
    assert ("Platform safeguards" in safeguards, len(model.requests)) == (True, 3)


def test_tools_narrow_and_never_widen_and_a_removed_tool_does_not_run(api, model, tmp_path):
    script = python("return {'available_tools': ['current_time', 'who_am_i']}")
    agent = api.agent(model, tools={"allowed": ["current_time", "refund"]}, preprocessor=script)
    model.script(say(calls=[("a", "refund", {"journal": str(tmp_path / "refunds")}), ("b", "who_am_i", {})]))
    assert api.say(api.conversation(agent), "Refund me")["status"] == "completed"
    assert [offered(request) for request in model.requests] == [["current_time"]] * 2
    assert ["no tool named" in result for result in results(model.requests[1])] == [True, True]
    assert not (tmp_path / "refunds").exists()


def test_what_an_always_script_does_to_prompt_and_tools_lasts_one_turn(api, model):
    script = python(f"if input != 'One':\n    return\n{SET_UP}")
    conversation = api.conversation(api.agent(model, tools=TOOLS, preprocessor=script))
    api.say(conversation, "One")
    api.say(conversation, "Two")
    seen = [("Opened with" in system(request), len(offered(request))) for request in model.requests]
    assert seen == [(True, 1), (False, 3)]


def test_a_once_script_runs_once_and_lasts_through_compaction_and_a_restart(deployment, model):
    server = deployment.serve()
    api, script = server.api, python(SET_UP, mode="once")
    light = {"provider": api.provider(model), "model": "light"}
    agent = api.agent(model, {"context_length": 4000}, models={"light": light}, tools=TOOLS, preprocessor=script)
    conversation = api.conversation(agent)
    api.say(conversation, "One")
    for _ in range(12):
        assert api.say(conversation, "filler " * 200)["status"] == "completed"
    assert api.events(conversation, "compaction")
    server.kill()
    api = deployment.serve().api
    api.say(conversation, "Last")
    chats = [request for request in model.requests if request["model"] == "main"]
    assert (sent(chats[0]), sent(chats[-1])[-1]) == ([("user", "[One]")], ("user", "Last"))
    assert [(system(chat).count("Opened with One."), offered(chat)) for chat in chats] == [(1, ["who_am_i"])] * 14
    api.say(api.conversation(agent), "Other")
    assert "Opened with Other." in system(model.requests[-1])


def test_a_tool_that_a_once_script_kept_can_still_be_denied(api, model):
    agent = api.agent(model, tools=TOOLS, preprocessor=python(SET_UP, mode="once"))
    conversation = api.conversation(agent)
    api.say(conversation, "One")
    api.patch(f"/api/agents/{agent}", {"tools": {"denied": ["who_am_i"]}})
    api.say(conversation, "Two")
    assert [offered(request) for request in model.requests] == [["who_am_i"], []]


def test_a_once_script_that_rejected_or_failed_runs_again(api, model):
    source = "if input == 'No':\n    return {'reject': 'Closed.'}\nassert input != 'Break'"
    conversation = api.conversation(api.agent(model, preprocessor=python(source, mode="once")))
    statuses = [api.say(conversation, text)["status"] for text in ("No", "Break", "No", "Hi", "No")]
    assert statuses == ["declined", "failed", "declined", "completed", "completed"]


def test_variables_persist_and_reach_tools(api, model):
    script = python("return {'variables': {'count': variables.get('count', 0) + 1}}")
    agent = api.agent(model, tools=TOOLS, preprocessor=script)
    conversation = api.conversation(agent, variables={"plan": "pro"})
    model.script(say("One."), say(calls=[("a", "who_am_i", {})]), say("Two."), say(calls=[("a", "who_am_i", {})]))
    api.say(conversation, "One")
    api.say(conversation, "Two")
    [result] = results(model.requests[2])
    assert ("'count': 2" in result, "'plan': 'pro'" in result) == (True, True)
    api.say(api.conversation(agent), "Elsewhere")
    assert "{'count': 1}" in results(model.requests[4])[0]


def test_a_rejected_message_gets_the_scripts_words_and_never_reaches_the_model(api, model):
    script = python("if 'password' in input:\n    return {'reject': 'Not here, please.'}")
    conversation = api.conversation(api.agent(model, preprocessor=script))
    done = api.say(conversation, "My password is hunter2")
    assert (done["status"], done["code"], done["text"]) == ("declined", "rejected", "Not here, please.")
    assert model.requests == []
    api.say(conversation, "Hi")
    assert sent(model.requests[0])[-1] == ("user", "Hi")
    assert "hunter2" not in json.dumps(model.requests)


def test_a_failure_stops_the_turn_and_only_operators_see_the_line(api, model):
    script = python("\n" * 36 + "if 'hunter2' in input:\n    raise ValueError('inner workings')")
    agent = api.agent(model, preprocessor=script)
    site = api.chat_token(agent)
    conversation = site.conversation(agent)
    done = site.say(conversation, "My password is hunter2")
    assert (done["status"], done["code"], model.requests) == ("failed", "preprocessor_failed", [])
    public = json.dumps([done, site.events(conversation), site.transcript(conversation)]).lower()
    for_operators = json.dumps(api.events(conversation)).lower()
    for words in ("inner workings", "line 38"):
        assert (words in for_operators, words in public) == (True, False)
    assert site.say(conversation, "Hi")["status"] == "completed"
    assert "hunter2" not in json.dumps(model.requests)


def test_a_slow_script_holds_up_no_other_agent_and_can_be_cancelled(api, model):
    slow = api.conversation(api.agent(model, preprocessor=python("while True: pass", timeout_seconds=60)))
    api.open_stream(slow, "Hi").close()
    assert api.say(api.conversation(api.agent(model, preprocessor=python(SET_UP))), "Hi")["status"] == "completed"
    assert api.events(slow, "done") == []
    api.post(f"/api/conversations/{slow}/cancel")
    assert eventually(lambda: api.events(slow, "done"))[0]["status"] == "cancelled"
