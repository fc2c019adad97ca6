import copy
import socket as sockets
from threading import Event

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.channels_app.web.conftest import Operator
from tests.support.api import words
from tests.support.fake_model import say


def listed(socket, **fields):
    socket.send("list", **fields)
    return socket.until("conversations")[-1]


def set_roles(api, agent, person, *roles):
    api.call("PUT", f"/api/agents/{agent}/roles/{person.email}", {"roles": roles})


def test_a_conversation_begins_with_its_first_message_and_streams(open_socket, agent, model, api):
    model.script(say("Hel", "lo"), say("Again"))
    socket = open_socket(agent)
    assert listed(socket)["results"] == []
    conversation = socket.say("Hi")["conversation"]
    frames = socket.until("done")
    assert (frames[2]["type"], frames[2]["text"], words(frames)) == ("message", "Hi", "Hello")
    socket.say("More", conversation)
    assert words(socket.until("done")) == "Again"
    assert [text for _, text in api.transcript(conversation)] == ["Hi", "Hello", "More", "Again"]


def test_copies_of_a_first_message_make_one_conversation_and_one_turn(open_socket, agent, model):
    copies = [open_socket(agent) for _ in range(5)]
    for socket in copies:
        socket.send("send", text="Hi", key="k")
    assert len({socket.until("accepted")[-1]["conversation"] for socket in copies}) == 1
    assert [socket.until("done")[-1]["text"] for socket in copies] == ["Hello there."] * 5
    assert len(listed(copies[0])["results"]) == len(model.requests) == 1
    assert copies[0].say("Something else", key="k")["error"]["code"] == "idempotency_key_reused"


def test_a_reconnected_socket_gets_the_rest_once(open_socket, agent, model):
    model.script(say("Zero"), say("One ", gate := Event(), "two"))
    first = open_socket(agent)
    conversation = first.say("Hi")["conversation"]
    seen = first.until("done")[-1]["seq"]
    turn = first.say("Count", conversation, key="k")["turn"]
    first.until("delta")
    first.connection.close()
    second = open_socket(agent)
    assert second.say("Count", conversation, key="k")["turn"] == turn
    second.send("open", conversation=conversation, after=seen)
    frames = second.until("delta")
    gate.set()
    frames += second.until("done")
    assert words(frames) == "One two"
    assert [frame["seq"] for frame in frames if "seq" in frame] == [seen + 1, seen + 2]
    assert len(model.requests) == 2


def test_bad_frames_get_an_error_and_the_socket_stays_open(open_socket, agent):
    socket = open_socket(agent)
    for frame, cause in [
        ("", "not valid JSON"),
        (b"\xff\x00", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "type"),
        ('{"type": ["send"]}', "type"),
        ('{"type": "send", "text": "Hi"}', "key"),
        ('{"type": "send", "text": " ", "key": "k"}', "text"),
        ('{"type": "send", "text": "a\\u0000", "key": "k"}', "text"),
        ('{"type": "send", "text": "\\ud800", "key": "k"}', "not valid JSON"),
        (f'{{"type": "send", "text": "{"a" * 32_001}", "key": "k"}}', "32000"),
        ('{"type": "send", "text": "Hi", "key": "k", "conversation": ""}', "no such conversation"),
        ('{"type": "open", "conversation": "a", "after": 99999999999999}', "after"),
        ('{"type": "open", "conversation": "../x"}', "no such conversation"),
        ('{"type": "cancel", "conversation": "x"}', "no such conversation"),
        ('{"type": "ping", "colour": 1}', "colour"),
    ]:
        socket.connection.send(frame)
        assert cause in socket.receive()["error"]["message"], frame[:80]
    socket.send("list", before=7, ref="mine")
    assert socket.receive()["ref"] == "mine"
    assert listed(socket)["results"] == []


@pytest.mark.parametrize(
    ("host", "origin", "path"),
    [
        ("{own}", None, "/ws/chat/{agent}"),
        ("{own}", "null", "/ws/chat/{agent}"),
        ("{own}", "file://", "/ws/chat/{agent}"),
        ("other.test", "http://other.test", "/ws/chat/{agent}"),
        ("{own}", "http://{own}", "/ws/nothing"),
        ("{own}", "http://{own}", "/"),
    ],
)
def test_odd_origins_and_other_hosts_and_paths_are_refused_quietly(server, operator, agent, host, origin, path):
    names = {"own": f"127.0.0.1:{server.port}", "agent": agent}
    logged = len(server.output)
    with sockets.create_connection(("127.0.0.1", server.port)) as own_server, pytest.raises(InvalidStatus, match="403"):
        connect(
            f"ws://{host}{path}".format(**names),
            sock=own_server,
            origin=origin and origin.format(**names),
            additional_headers={"Cookie": f"sessionid={operator.session_key}"},
        ).__enter__()
    assert "Traceback" not in server.output[logged:]


def test_a_socket_needs_a_session_and_a_role(open_socket, operator, agent, api, model):
    stranger = copy.copy(operator)
    stranger.session_key = "a" * 32
    for handle, person, status in [(agent, stranger, 401), (api.agent(model), operator, 404), ("%00", operator, 404)]:
        socket = open_socket(handle, person, greeted=False)
        assert socket.receive()["status"] == status
        with pytest.raises(ConnectionClosed, match=str(4000 + status)):
            socket.receive()


@pytest.mark.parametrize("ending", ["sign out", "password", "deactivation", "role"])
def test_access_ends_on_sockets_that_are_open(server, open_socket, api, agent, model, ending):
    person = Operator(server)
    set_roles(api, agent, person, "editor")
    listening, idle = open_socket(agent, person), open_socket(agent, person)
    listening.say("Hi")
    listening.until("done")
    {
        "sign out": lambda: person.post("/admin/logout/"),
        "password": lambda: api.patch(f"/api/operators/{person.email}", {"password": "another long phrase 8"}),
        "deactivation": lambda: api.patch(f"/api/operators/{person.email}", {"active": False}),
        "role": lambda: set_roles(api, agent, person),
    }[ending]()
    status = 404 if ending == "role" else 401
    for socket in (listening, idle):
        assert socket.receive()["status"] == status
        with pytest.raises(ConnectionClosed):
            socket.receive()


def test_only_ones_own_conversations_with_this_agent_are_reached(server, open_socket, operator, agent, api, model):
    colleague = Operator(server)
    set_roles(api, agent, colleague, "editor")
    others = [
        open_socket(agent, colleague).say("Private")["conversation"],
        open_socket(operator.agent(model)).say("Elsewhere")["conversation"],
        api.conversation(agent),
    ]
    owner = open_socket(agent)
    assert listed(owner)["results"] == []
    for conversation in others:
        owner.send("open", conversation=conversation)
        owner.send("cancel", conversation=conversation)
        assert [owner.receive()["status"], owner.receive()["status"], owner.say("Hi", conversation)["status"]] == [
            404
        ] * 3


def test_a_stopped_agent_takes_no_message_and_starts_no_conversation(open_socket, agent, api):
    api.post(f"/api/agents/{agent}/stop")
    socket = open_socket(agent, greeted=False)
    assert socket.receive()["enabled"] is False
    assert socket.say("Hi")["error"]["code"] == "agent_disabled"
    assert listed(socket)["results"] == []
