import json

import pytest
import requests

from tests.support.api import Api

USER = {"role": "user", "content": "Hi"}
DEEP = json.loads("[" * 100 + "]" * 100)


@pytest.fixture(scope="module")
def paths(server):
    agent = server.api.post("/api/agents", {"name": "Strict"})["id"]
    return {
        "agent": agent,
        "start": f"/api/agents/{agent}/conversations",
        "send": f"/api/conversations/{server.api.conversation(agent)}/messages",
        "openai": "/v1/chat/completions",
    }


@pytest.mark.parametrize(
    ("call", "body", "field"),
    [
        ("start", {}, "end_user_id"),
        ("start", {"end_user_id": 7}, "end_user_id"),
        ("start", {"end_user_id": "x" * 201}, "end_user_id"),
        ("start", {"end_user_id": "u", "variables": []}, "variables"),
        ("start", {"end_user_id": "u", "variables": {"a": "x" * 70_000}}, "variables"),
        ("start", {"end_user_id": "u", "variables": {"a": DEEP}}, "variables"),
        ("start", {"end_user_id": "u", "user": "u"}, "user"),
        ("send", [], "body"),
        ("send", {"text": " \n"}, "text"),
        ("send", {"text": None}, "text"),
        ("send", {"text": "x" * 32_001}, "text"),
        ("send", {"text": "a\0b"}, "text"),
        ("send", {"text": "Hi", "task_input": "go"}, "task_input"),
        ("send", {"text": "Hi", "task_input": {"a\0": 1}}, "task_input"),
        ("send", {"text": "Hi", "stream": True}, "stream"),
        ("openai", {"messages": []}, "messages"),
        ("openai", {"messages": [{"role": "system", "content": "Hi"}]}, "messages"),
        ("openai", {"messages": [USER, {"role": "assistant", "content": "Hi"}]}, "messages"),
        ("openai", {"messages": [{"role": "king", "content": "Hi"}]}, "messages[0].role"),
        ("openai", {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "messages[0].content"),
        ("openai", {"messages": [USER], "n": 2}, "n"),
        ("openai", {"messages": [USER], "tools": [{"type": "function"}]}, "tools"),
        ("openai", {"messages": [USER], "response_format": {"type": "json_object"}}, "response_format"),
    ],
)
def test_bad_input_gets_a_400_that_names_the_field(api, paths, call, body, field):
    response = api.request("POST", paths[call], {"model": paths["agent"], **body} if call == "openai" else body)
    assert (response.status_code, list(response.json()["error"]["fields"])) == (400, [field])
    assert api.get(paths["send"])["results"] == []


@pytest.mark.parametrize("call", ["start", "send", "openai"])
@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe", b'{"text": "\\ud800"}', b"[" * 200_000, b'{"text": 1e999}'])
def test_a_body_that_is_not_json_gets_a_400_and_a_stranger_a_401(api, paths, call, body):
    assert api.request("POST", paths[call], data=body).status_code == 400
    assert Api(api.url, "wrong").request("POST", paths[call], data=body).status_code == 401


@pytest.mark.parametrize("name", ["nothing", "%00", "%F0%9F%92%A5", "%FF", "x" * 5000, "'%20OR%201=1"])
def test_an_unknown_name_in_the_path_gets_a_404(api, name):
    stream = {"Accept": "text/event-stream"}
    responses = [
        api.request("POST", f"/api/agents/{name}/conversations", {"end_user_id": "u"}),
        api.request("POST", f"/api/conversations/{name}/messages", {"text": "Hi"}),
        api.request("GET", f"/api/conversations/{name}/events", headers=stream),
        api.request("GET", f"/v1/models/{name}"),
    ]
    assert [response.status_code for response in responses] == [404] * 4


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/api/agents", "/admin/login/"])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_gets_a_413(server, path, chunked):
    megabytes = [b" " * 2**20] * 5
    response = requests.post(server.url + path, data=iter(megabytes) if chunked else b"".join(megabytes), timeout=60)
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")
