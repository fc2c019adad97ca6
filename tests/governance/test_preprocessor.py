import random
from datetime import datetime

import msgspec
import pytest

from agents.models import Role
from governance.preprocessor.examples import EXAMPLES
from governance.preprocessor.run import ScriptError, ScriptInput, ScriptResult, preprocess
from governance.preprocessor.settings import Preprocessor
from tests.support.rest import Rest

TOOLS = [{"name": name, "description": f"Does {name}."} for name in ("search", "refund", "web_extract")]
GIVEN = ScriptInput("Hi", {"order": 7}, "Sell hats.", TOOLS, {"plan": "free", "seen": 1}, [{"text": "Likes red"}])
SCRIPT = {"language": "python", "source": "return {'input': input.upper()}"}
both = pytest.mark.parametrize("language", ["python", "javascript"])


async def changes(language, source, given=GIVEN):
    result = await preprocess(Preprocessor(language=language, source=source), given)
    return msgspec.structs.replace(result, seconds=0.0)


@pytest.mark.parametrize(("tools", "kept"), [(TOOLS, ["search"]), ([], None)])
async def test_a_script_extends_the_prompt_stamps_the_task_and_keeps_the_first_tool(tools, kept):
    source = """
        var [first] = $available_tools;
        var stamped = { ...$task_input, at: new Date().toISOString() };
        return { input: $input, task_input: stamped, available_tools: [first], agent_prompt: $agent_prompt + " Now." };
    """
    result = await changes("javascript", source, msgspec.structs.replace(GIVEN, available_tools=tools))
    assert datetime.fromisoformat(result.task_input.pop("at"))
    assert result == ScriptResult(task_input={"order": 7}, agent_prompt="Sell hats. Now.", tools=kept)


@both
async def test_the_examples_do_what_they_show(language):
    result = await changes(
        language, EXAMPLES[language], msgspec.structs.replace(GIVEN, input="Use 4111 1111 1111 1111.")
    )
    assert (result.input, result.tools) == ("Use [card number].", ["search", "refund"])
    assert (set(result.task_input), result.variables) == ({"order", "today"}, {**GIVEN.variables, "messages": 1})
    assert (await changes(language, EXAMPLES[language], ScriptInput("My Password is"))).reject


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("python", "variables['plan'] = 'pro'"),
        ("python", "return {'input': input, 'variables': variables, 'available_tools': available_tools[::-1]}"),
        ("python", "return {'input': None, 'reject': None}"),
        ("javascript", "$variables.plan = 'pro'"),
        ("javascript", "return { task_input: $task_input, agent_prompt: $agent_prompt, reject: undefined }"),
    ],
)
async def test_what_is_not_returned_or_not_changed_is_none(language, source):
    assert await changes(language, source) == ScriptResult()


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        ("{'variables': {'seen': True}}", ScriptResult(variables={"plan": "free", "seen": True})),
        ("{'input': memory[0]['text']}", ScriptResult(input="Likes red")),
        ("{'task_input': {}, 'agent_prompt': ''}", ScriptResult(task_input={}, agent_prompt="")),
        ("{'available_tools': []}", ScriptResult(tools=[])),
        ("{'reject': 'No.', 'variables': {'seen': 2}}", ScriptResult(reject="No.")),
        ("{'input': 'x' * 32_000}", ScriptResult(input="x" * 32_000)),
    ],
)
async def test_returned_keys_become_changes(returned, expected):
    assert await changes("python", f"return {returned}") == expected


@both
async def test_tools_only_ever_narrow(language):
    dice, names = random.Random(3), [tool["name"] for tool in TOOLS]
    source = f"return {{'available_tools': {'$' * (language == 'javascript')}variables['wanted']}}"
    for _ in range(50):
        wanted = dice.choices([*names, "terminal", "*", "Search"], k=dice.randrange(5))
        entries = [dice.choice([name, {"name": name, "description": "New"}]) for name in wanted] + [None]
        result = await changes(language, source, msgspec.structs.replace(GIVEN, variables={"wanted": entries}))
        assert (names if result.tools is None else result.tools) == [name for name in names if name in wanted]


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        ("'Hi'", "Return nothing, or an object"),
        ("{'prompt': 'x'}", "'prompt' is not one of the keys"),
        ("{'memory': []}", "'memory' is not one of the keys"),
        ("{'input': 5}", "input: Expected `str | null`"),
        ("{'input': ' '}", "input: Must not be empty"),
        ("{'reject': ''}", "reject: Must not be empty"),
        ("{'reject': True}", "reject: Expected"),
        ("{'available_tools': 'search'}", "available_tools: Expected"),
        ("{'available_tools': [{}]}", "name: This field is required"),
        ("{'input': 'x' * 32_001}", "input: Must be at most 32000"),
        ("{'agent_prompt': 'x' * 200_001}", "agent_prompt: Must be at most 200000"),
        ("{'task_input': {'a': '研' * 22_000}}", "task_input: Must be at most 64000 bytes"),
        ("{'variables': {'a': 'x' * 63_990}}", "variables: Must be at most 64000 bytes"),
        ("{'variables': {'a': 'x\\0'}}", "variables.a: Must not contain a NUL"),
    ],
)
async def test_a_bad_result_fails_and_says_why(returned, words):
    with pytest.raises(ScriptError) as raised:
        await changes("python", f"print('before')\nreturn {returned}")
    assert words in raised.value.message
    assert (raised.value.line, raised.value.output) == (None, "before\n")


async def test_half_a_surrogate_pair_is_refused():
    with pytest.raises(ScriptError, match="surrogate"):
        await changes("javascript", "return { input: '😀'.slice(0, 1) }")


@pytest.fixture
def root(db):
    return Rest.operator("root@example.com", administrator=True)


def test_a_script_is_saved_with_its_defaults_and_removed_with_null(root):
    agent = root.agent()
    assert root.get(agent)["preprocessor"] is None
    saved = root.patch(agent, {"preprocessor": SCRIPT})["preprocessor"]
    assert saved == {**SCRIPT, "mode": "always", "timeout_seconds": 10, "memory_mb": 64}
    assert root.patch(agent, {"preprocessor": {"mode": "once"}})["preprocessor"] == {**saved, "mode": "once"}
    assert root.patch(agent, {"preprocessor": None})["preprocessor"] is None


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("language", "ruby"),
        ("source", ""),
        ("source", "#" * 50_001),
        ("mode", "never"),
        ("timeout_seconds", 0),
        ("timeout_seconds", 61),
        ("memory_mb", 7),
        ("memory_mb", 513),
    ],
    ids=lambda value: str(value)[:20],
)
def test_settings_out_of_bounds_are_refused(root, field, value):
    body = {"name": "A", "preprocessor": {**SCRIPT, field: value}}
    assert root.refusal("POST", "/api/agents", body) == (400, "invalid", f"preprocessor.{field}")


@both
def test_a_syntax_error_is_refused_on_save_with_its_line(root, language, monkeypatch):
    monkeypatch.setattr("governance.preprocessor.settings.SYNTAX_CHECK_SECONDS", 60)
    agent = root.agent(preprocessor=SCRIPT)
    broken = {"preprocessor": {"language": language, "source": "x = 1\nx = = 2\nx = 3"}}
    for method, path, body in (("PATCH", agent, broken), ("POST", "/api/agents", {"name": "B", **broken})):
        error = root.request(method, path, body).json()["error"]
        assert (error["line"], error["fields"]["preprocessor.source"][:7]) == (2, "Line 2:")
    assert root.column("/api/agents", "version") == [1]


def test_a_trial_has_the_agents_prompt_and_tools_and_saves_nothing(root):
    agent = root.agent(instructions="Sell hats.", tools={"allowed": ["current_time"]})
    source = "print(available_tools[0]['name'])\nreturn {'input': agent_prompt, 'variables': task_input}"
    body = {"script": {**SCRIPT, "source": source}, "input": "Hi", "task_input": {"a": 1}, "variables": {"b": 2}}
    result = root.post(f"{agent}/preprocessor/test", body)
    prompt = result["changes"].pop("input")
    assert ("Sell hats." in prompt, "safeguards" in prompt) == (True, False)
    assert (result["changes"], result["output"]) == ({"variables": {"a": 1, "b": 2}}, "current_time\n")
    assert (result["error"], result["milliseconds"] > 0) == (None, True)
    assert root.get(agent)["version"] == 1


def test_a_trial_gives_an_error_with_its_line(root):
    body = {"script": {**SCRIPT, "source": "print(1)\n1 / 0"}, "input": "Hi"}
    result = root.post(f"{root.agent()}/preprocessor/test", body)
    assert (result["error"], result["output"]) == ({"message": "ZeroDivisionError: division by zero", "line": 2}, "1\n")


def test_only_an_editor_may_try_a_script(root):
    agent, body = root.agent(), {"script": SCRIPT, "input": "Hi"}
    editor = root.colleague("editor@example.com", agent, "editor")
    other = root.colleague("other@example.com", agent, *(role for role in Role.values if role != "editor"))
    assert editor.post(f"{agent}/preprocessor/test", body)["changes"] == {"input": "HI"}
    assert other.refusal("POST", f"{agent}/preprocessor/test", body) == (403, "forbidden")
