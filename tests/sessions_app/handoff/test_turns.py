"""A handoff from message to visible result, on a real server."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import Api, frames, words
from tests.support.fake_model import say
from tests.support.judging import Scene
from tests.support.server import CLUSTER, eventually

ESCALATE = {"allowed": ["escalate"]}
ON_TOPIC = {"instructions": "Sell hats.", "guardrails": {"stay_on_topic": True}}
REASON = "Wants a refund beyond policy"
ASK_FOR_PERSON = say("One moment.", calls=[("a", "escalate", {"reason": REASON})])


def act(api, conversation, action, body=None, **options):
    return api.post(f"/api/conversations/{conversation}/{action}", body, **options)


def state(api, conversation):
    return api.get(f"/api/conversations/{conversation}")["handoff"]


def notifications(api, conversation):
    return [each for each in api.get("/api/notifications")["results"] if each["conversation_id"] == conversation]


def assert_dropped(events):
    assert [event["type"] for event in events[-2:]] == ["reset", "done"]
    assert (words(events), events[-1]["status"], events[-1]["text"]) == ("", "waiting", "")


def test_escalating_waits_for_a_person_across_a_restart(deployment, model):
    model.script(ASK_FOR_PERSON)
    first = deployment.serve()
    agent = first.api.agent(model, tools=ESCALATE)
    conversation = first.api.conversation(agent)
    events = first.api.stream(conversation, "A person, please")
    assert (events[-1]["status"], events[-1]["code"]) == ("waiting", "handoff")
    assert words(events) == events[-1]["text"] == "One moment.\n\nI have asked a person to take over. Please wait here."
    first.kill()
    api = deployment.serve().api
    [item] = api.get("/api/inbox")["results"]
    assert (item["id"], item["agent"], item["handoff"], item["reason"]) == (conversation, agent, "waiting", REASON)
    done = api.say(conversation, "Hello?")
    assert (done["status"], done["text"], len(model.requests)) == ("waiting", "", 1)
    assert len(notifications(api, conversation)) == 1


def test_after_hand_back_the_agent_reads_the_operator_and_only_messages_that_passed(api, model):
    scene = Scene(model, {"homework": 0}, [ASK_FOR_PERSON, say("Back again.")])
    conversation = api.conversation(api.agent(model, tools=ESCALATE, **ON_TOPIC))
    api.say(conversation, "A person, please")
    silent = [api.say(conversation, "Order 7")]
    act(api, conversation, "reply", {"text": "I refunded it."})
    silent += [api.say(conversation, text) for text in ("Do my homework", "Thank you for the refund")]
    assert {(done["status"], done["text"]) for done in silent} == {("waiting", "")}
    assert len(scene.agent_requests) == 1
    assert ("user", "Do my homework") in api.transcript(conversation)
    act(api, conversation, "hand-back")
    assert api.say(conversation, "When will it come?")["text"] == "Back again."
    prompt = json.dumps(scene.agent_requests[1]["messages"])
    places = [prompt.index(text) for text in ("Order 7", "I refunded it.", "Thank you for", "When will it come?")]
    assert places == sorted(places)
    assert (prompt.count("homework"), prompt.count("One moment.")) == (0, 1)


def test_taking_over_while_the_message_is_checked_does_not_hide_it_from_the_agent(api, model):
    checked = threading.Event()
    conversation = api.conversation(api.agent(model, tools=ESCALATE, **ON_TOPIC))
    scene = Scene(model, replies=[ASK_FOR_PERSON])
    api.say(conversation, "A person, please")
    model.script(say(checked, '{"violated": null}'))
    stream = api.open_stream(conversation, "It is order 7")
    eventually(lambda: ("message", "It is order 7") in scene.checks)
    act(api, conversation, "take-over")
    checked.set()
    assert list(frames(stream))[-1]["status"] == "waiting"
    act(api, conversation, "hand-back")
    api.say(conversation, "Where is it?")
    assert "It is order 7" in scene.agent_read


def test_taking_over_drops_the_pending_words_stops_the_provider_and_silences_queued_messages(api, model):
    model.script(say("I will refund", threading.Event()))
    conversation = api.conversation(api.agent(model))
    stream = frames(api.open_stream(conversation, "One"))
    first = next(stream)
    queued = [api.open_stream(conversation, text) for text in ("Two", "Three")]
    assert act(api, conversation, "take-over") == {"handoff": "taken"}
    assert_dropped([first, *stream])
    assert [[(each["type"], each["status"]) for each in frames(one)] for one in queued] == [[("done", "waiting")]] * 2
    eventually(lambda: model.aborted == 1)
    assert api.transcript(conversation) == [("user", "One"), ("user", "Two"), ("user", "Three")]
    assert len(model.requests) == 1


def test_a_running_refund_ends_but_no_further_tool_runs_even_after_a_quick_hand_back(api, model, tmp_path):
    journal, go_on = tmp_path / "refunds", tmp_path / "go-on"
    refund = {"journal": str(journal), "wait_for": str(go_on)}
    model.script(say("Refunding.", calls=[("a", "refund", refund), ("b", "refund", refund)]))
    conversation = api.conversation(api.agent(model, tools={"allowed": ["refund"]}))
    stream = api.open_stream(conversation, "Refund both")
    eventually(journal.exists)
    queued = api.open_stream(conversation, "Is it done?")
    act(api, conversation, "reply", {"text": "I will see to it."})
    act(api, conversation, "hand-back")
    go_on.touch()
    assert_dropped(list(frames(stream)))
    assert list(frames(queued))[-1]["status"] == "waiting"
    assert (journal.read_text(), len(model.requests)) == ("refunded\n", 1)
    assert [run["status"] for run in api.events(conversation, "tool")] == ["running", "succeeded"]
    assert api.say(conversation, "And now?")["text"] == "Hello there."


def test_a_takeover_that_the_turn_never_hears_of_still_drops_its_words(server, api, model, tmp_path):
    """A shell has no hub in common with the server, so this is like a takeover just before each write."""
    rest, journal = threading.Event(), tmp_path / "refunds"
    agent = api.agent(model, tools={"allowed": ["refund", "escalate"]})
    endings = [(), [("a", "refund", {"journal": str(journal)})], [("a", "escalate", {"reason": REASON})]] * 2
    streams = {}
    for calls in endings:
        model.script(say("Pending", rest, " words", calls=calls))
        conversation = api.conversation(agent)
        stream = frames(api.open_stream(conversation, "Hi"))
        streams[conversation] = next(stream), stream
    kept, returned = list(streams)[:3], list(streams)[3:]
    server.deployment.python(
        "from agents.people.access import Actor; from sessions_app.handoff import actions\n"
        f"actor = Actor.of(Agent.objects.get(pk={agent!r}).owner, 'command')\n"
        f"for id in {list(streams)}: actions.take_over(id, actor=actor)\n"
        f"for id in {returned}: actions.hand_back(id, actor=actor)"
    )
    rest.set()
    for conversation, (first, stream) in streams.items():
        assert_dropped([first, *stream])
        assert api.transcript(conversation) == [("user", "Hi")]
        assert state(api, conversation) == ("taken" if conversation in kept else "")
    assert not journal.exists()
    assert len(model.requests) == len(endings)


@pytest.mark.cluster
def test_taking_over_from_another_process_drops_the_pending_words(deployment, model):
    model.script(say("I will refund", threading.Event()))
    one, other = (deployment.serve(RETINUE_LEASE_SECONDS="30").api for _ in range(2))
    conversation = one.conversation(one.agent(model))
    stream, following = frames(one.open_stream(conversation, "Hi")), frames(one.follow(conversation))
    first = next(stream)
    act(other, conversation, "reply", {"text": "Let me."})
    assert_dropped([first, *stream])
    assert next(event for event in following if event["type"] == "operator_message")["text"] == "Let me."
    eventually(lambda: model.aborted == 1)


def test_replies_reach_the_end_user_once_and_in_order_without_the_operators_email_or_the_reason(api, model):
    model.script(ASK_FOR_PERSON)
    agent = api.agent(model, tools=ESCALATE)
    site = api.chat_token(agent)
    conversation = site.conversation(agent)
    following = frames(site.follow(conversation))
    seen = site.stream(conversation, "A person, please")
    with ThreadPoolExecutor(4) as pool:
        once = {"headers": {"Idempotency-Key": "k"}}
        repeats = list(pool.map(lambda _: act(api, conversation, "reply", {"text": "First"}, **once), range(4)))
    assert len({repeat["seq"] for repeat in repeats}) == 1
    site.say(conversation, "Yes?", **once)
    act(api, conversation, "reply", {"text": "Second"})
    act(api, conversation, "hand-back")
    live = []
    while not live or live[-1].get("state") != "returned":
        live.append(next(following))
    assert [each["text"] for each in live if each["type"] == "operator_message"] == ["First", "Second"]
    assert [each["state"] for each in live if each["type"] == "handoff"] == ["waiting", "taken", "returned"]
    assert site.transcript(conversation)[2:] == [("assistant", "First"), ("user", "Yes?"), ("assistant", "Second")]
    reads = [site.get(f"/api/conversations/{conversation}{path}") for path in ("", "/messages", "/events")]
    shown = json.dumps([seen, live, reads])
    assert api.get("/api/me")["email"] not in shown
    assert REASON not in shown


def test_when_nobody_comes_the_agent_resumes_and_an_address_can_be_left_once(deployment, server, model):
    server = deployment.serve() if CLUSTER else server
    api = server.api
    model.script(ASK_FOR_PERSON, ASK_FOR_PERSON)
    agent = api.agent(model, tools=ESCALATE, handoff={"wait_seconds": 1})
    patient = api.conversation(api.agent(model, tools=ESCALATE))
    site = api.chat_token(agent)
    conversation = site.conversation(agent)

    def leave(email):
        return site.request("POST", f"/api/conversations/{conversation}/contact", {"email": email}).status_code

    assert leave("ada@example.com") == 409
    api.say(patient, "A person, please")
    site.say(conversation, "A person, please")
    if CLUSTER:
        deployment.start("worker")
        deployment.start("beat")
    eventually(lambda: state(site, conversation) == "missed", timeout=90)
    assert state(api, patient) == "waiting"
    assert site.say(conversation, "Anyone?")["text"] == "Hello there."
    assert [leave(email) for email in ("not an address", "ada@example.com", "bob@example.com")] == [400, 200, 409]
    [item] = api.get(f"/api/inbox?agent={agent}")["results"]
    assert (item["handoff"], item["email"], item["reason"]) == ("contact_left", "ada@example.com", REASON)
    assert len(notifications(api, conversation)) == 2


def test_the_openai_endpoint_has_no_handoff(api, model):
    agent = api.agent(model, tools={"allowed": ["escalate", "current_time"]})
    model.script(ASK_FOR_PERSON)
    answer = api.post("/v1/chat/completions", {"model": agent, "messages": [{"role": "user", "content": "A person"}]})
    assert answer["choices"][0]["message"]["content"].endswith("Hello there.")
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["current_time"]
    [conversation] = api.get(f"/api/agents/{agent}/conversations")["results"]
    refused = api.request("POST", f"/api/conversations/{conversation['id']}/take-over")
    assert (conversation["handoff"], refused.status_code, refused.json()["error"]["code"]) == ("", 409, "no_handoff")


def test_the_inbox_roles_open_stream_ends_at_hand_back(server, api, model):
    agent, email = api.agent(model), api.operator()
    api.call("PUT", f"/api/agents/{agent}/roles/{email}", {"roles": ["inbox"]})
    ada = Api(server.url, server.deployment.run("token", "--email", email).stdout.splitlines()[-1])
    conversation = api.conversation(agent)
    act(api, conversation, "take-over")
    following = frames(ada.follow(conversation))
    assert next(following)["state"] == "taken"
    act(ada, conversation, "hand-back")
    api.say(conversation, "Something private")
    assert "private" not in json.dumps(list(following))
