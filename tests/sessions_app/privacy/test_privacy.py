import json
from base64 import b64decode
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.errors import Forbidden, NotFound
from agents.models import Notification, Usage
from agents.notifications import notify_owner
from agents.people.access import EndUser
from sessions_app.models import Attachment, Conversation, Event
from sessions_app.privacy.actions import erase_own, export_own
from sessions_app.tasks import apply_retention
from tests.support.api import frames, unique
from tests.support.fake_model import say
from tests.support.server import eventually

HI = (1, {"type": "message", "text": "Hi there"})
ADA = EndUser("support", "named", "ada")


def ago(days):
    return timezone.now() - timedelta(days=days)


def left():
    return set(Conversation.objects.values_list("pk", flat=True))


def test_an_export_is_whole_and_holds_only_what_the_person_may_see(root, agent):
    hidden = (1, {"type": "step", "text": "SECRET", "calls": []})
    tool = (1, {"type": "tool", "call_id": "1", "name": "t", "status": "succeeded", "result": "SECRET"})
    long = root.stored_conversation("support", *[hidden] * 120, *[HI] * 150, tool, end_user_id="ada")
    empty = [root.stored_conversation("support", end_user_id="ada") for _ in range(101)]
    root.stored_conversation("support", (1, {"type": "message", "text": "SECRET"}), end_user_id="bob")
    text = "".join(export_own(ADA, "support"))
    sizes = {each["id"]: len(each["events"]) for each in json.loads(text)["conversations"]}
    assert sizes == {long: 151} | dict.fromkeys(empty, 0)
    assert "SECRET" not in text
    assert erase_own(ADA, "support") == 102


def test_an_export_holds_each_file_as_a_piece_of_its_own(root, agent):
    own, other = (root.stored_conversation("support", HI, end_user_id=name) for name in ("ada", "bob"))
    files = {"a": bytes(range(256)) * 10, "b": b"\0" * 3000, "c": b"SECRET"}
    for name, data in files.items():
        where = {"agent_id": "support", "conversation_id": other if name == "c" else own}
        Attachment.objects.create(id=name, name=name, size=len(data), data=data, sent=True, **where)
    pieces = list(export_own(ADA, "support"))
    [conversation] = json.loads("".join(pieces))["conversations"]
    assert {file["name"]: b64decode(file["data"]) for file in conversation["attachments"]} == {
        k: files[k] for k in "ab"
    }
    assert max(map(len, pieces)) < 5000


def test_nobody_reaches_beyond_their_own(root, agent):
    root.agent("Other")
    kept = {root.stored_conversation("other", HI, end_user_id="ada"), root.stored_conversation("support", HI)}
    for action in (export_own, erase_own):
        with pytest.raises(NotFound):
            action(ADA, "other")
        with pytest.raises(Forbidden):
            action(root.chat_token("support").actor, "support")
    editor = root.colleague("editor@example.com", agent, "editor")
    reader = root.colleague("reader@example.com", agent, "transcript_reader")
    for who, verb in ((editor, "export"), (editor, "erase"), (reader, "erase")):
        assert who.refusal("POST", f"{agent}/privacy/{verb}", {"end_user_id": "user-1"})[0] == 403
    for body in ({}, {"end_user_id": ""}, {"end_user_id": "a", "user": 1}):
        assert root.refusal("POST", f"{agent}/privacy/erase", body)[0] == 400
    unnamed, other_unnamed = (root.stored_conversation("support", HI, end_user_id="") for _ in range(2))
    assert root.refusal("POST", "/api/agents/other/privacy/erase", {"conversation": unnamed})[0] == 404
    assert root.post(f"{agent}/privacy/erase", {"conversation": unnamed}) == {"conversations": 1}
    assert left() == kept | {other_unnamed}


def test_erasing_keeps_usage_and_drops_its_person_when_the_day_ends(root, agent):
    conversation = root.stored_conversation("support", HI, end_user_id="ada")
    notify_owner("support", "Look", conversation_id=conversation)
    figures = {"agent_id": "support", "input_tokens": 5, "output_tokens": 5, "end_user": "named:ada"}
    old, today = (Usage.objects.create(conversation_id=conversation, **figures) for _ in range(2))
    Usage.objects.filter(pk=old.pk).update(created_at=ago(2))
    assert erase_own(ADA, "support") == 1
    apply_retention()
    assert (left(), Event.objects.count(), Notification.objects.count()) == (set(), 0, 0)
    assert list(Usage.objects.order_by("pk").values_list("end_user", flat=True)) == ["", "named:ada"]
    Usage.objects.filter(pk=today.pk).update(created_at=ago(2))
    apply_retention()
    assert list(Usage.objects.values_list("end_user", "conversation_id")) == [("", "")] * 2
    change = root.rows(f"{agent}/changes")[0]
    assert (change["action"], change["detail"]) == ("conversations.erased", {"conversations": 1})


def test_deleting_a_user_erases_their_conversations(root, agent):
    user = root.post(f"{agent}/users", {"email": "ada@example.com"})
    root.stored_conversation("support", HI, participant=f"member:{user['id']}")
    namesake = root.stored_conversation("support", HI, end_user_id="ada@example.com")
    editor = root.colleague("editor@example.com", agent, "editor")
    assert editor.refusal("DELETE", f"{agent}/users/{user['id']}")[0] == 403
    assert (len(left()), root.rows(f"{agent}/users")[0]["enabled"]) == (2, True)
    root.colleague("both@example.com", agent, "editor", "transcript_reader").call(
        "DELETE", f"{agent}/users/{user['id']}"
    )
    assert (left(), root.rows(f"{agent}/users")) == ({namesake}, [])


def test_retention_deletes_only_what_is_idle_and_only_the_owner_shortens_it(root, agent):
    root.agent("Other")

    def aged(agent_id="support", **columns):
        return root.stored_conversation(agent_id, HI, **{"created_at": ago(40), "updated_at": ago(31)} | columns)

    kept = {aged(updated_at=ago(29)), aged(unanswered=1), aged(handoff="waiting"), aged(handoff="taken"), aged("other")}
    for _ in range(52):
        aged()
    editor = root.colleague("editor@example.com", agent, "editor")
    assert editor.get(f"{agent}/retention?days=30") == {"days": 30, "conversations_due": 52}
    assert editor.refusal("PUT", f"{agent}/retention", {"days": 30})[0] == 403
    assert editor.refusal("PATCH", agent, {"retention": {"days": 30}}) == (400, "invalid", "retention.days")
    apply_retention()
    assert len(left()) == 57
    assert root.call("PUT", f"{agent}/retention", {"days": 30})["conversations_due"] == 52
    apply_retention()
    assert left() == kept
    assert editor.patch(agent, {"retention": {"days": 60}})["version"] == 1


def test_erasing_stops_a_running_turn_frees_its_reservation_and_resets_no_limit(api, model):
    agent = api.agent(model)
    path = f"/api/agents/{agent}"
    api.call("PUT", f"{path}/quota", {"limit_tokens": 3000, "period_days": 30, "user_daily_tokens": 100})
    model.respond = lambda body: say(*["word "] * 300, gap=0.2)
    conversation = api.conversation(agent)
    with api.open_stream(conversation, "Hi") as stream:
        eventually(lambda: model.requests)
        assert api.post(f"{path}/privacy/erase", {"conversation": conversation}) == {"conversations": 1}
        assert "done" not in [frame["type"] for frame in frames(stream)]
    assert [row["estimated"] for row in api.usage(agent)] == [True]
    model.respond = lambda body: say("Fine.")
    assert api.say(api.conversation(agent), "Again")["code"] == "quota_exceeded"
    assert api.say(api.conversation(agent, "someone else"), "Hi")["status"] == "completed"


@pytest.mark.embedded
def test_erased_text_leaves_the_database_files(server, api, model):
    agent, secret = api.agent(model), unique("locker")
    api.say(api.conversation(agent), f"{secret} " * 1000)

    def on_disk():
        return any(secret.encode() in file.read_bytes() for file in server.deployment.folder.glob("data/*.sqlite3*"))

    assert on_disk()
    api.post(f"/api/agents/{agent}/privacy/erase", {"end_user_id": "user-1"})
    assert not on_disk()
