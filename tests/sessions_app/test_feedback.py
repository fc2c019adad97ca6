import pytest
from django.test import Client

from agents.errors import NotFound
from agents.models import Person
from agents.people.access import EndUser
from sessions_app.feedback import MAX_CHANGES_PER_REPLY, rate_reply
from sessions_app.models import Attachment
from tests.support.rest import Rest

LIST = "/admin/sessions_app/conversation/"
FILE = {"id": "f1", "name": "<b>.txt", "media_type": "text/plain", "size": 2}
LOG = [
    (1, {"type": "message", "text": "", "attachments": [FILE]}),
    (1, {"type": "done", "status": "completed", "text": "One"}),
    (3, {"type": "message", "text": "More"}),
    (3, {"type": "done", "status": "completed", "text": "Two"}),
    (5, {"type": "message", "text": "Unanswered"}),
]


@pytest.fixture
def root(db):
    root = Rest.operator("root@example.com", administrator=True)
    root.agent("Support")
    return root


def rate(rest, conversation, turn, rating):
    return rest.request("PUT", f"/api/conversations/{conversation}/feedback", {"turn": turn, "rating": rating})


def test_ratings_are_logged_when_they_change_and_shown_as_they_stand(root):
    conversation, _ = (root.stored_conversation("support", *LOG) for _ in range(2))
    caller, path = root.chat_token("support"), f"/api/conversations/{conversation}"
    for turn, rating in (1, None), (1, "down"), (1, "down"), (3, "up"):
        assert rate(caller, conversation, turn, rating).json() == {"turn": turn, "rating": rating}
    assert [line.get("rating") for line in caller.rows(f"{path}/messages")] == [None, "down", None, "up", None]
    assert root.column("/api/conversations?thumbs_down=true", "id") == [conversation]
    rate(caller, conversation, 1, None)
    assert root.rows("/api/conversations?thumbs_down=true") == []
    logged = [(each["turn"], each["reply_to"], each["rating"]) for each in caller.rows(f"{path}/events?after=5")]
    assert logged == [(0, 1, "down"), (0, 3, "up"), (0, 1, None)]


def test_only_a_writer_rates_only_a_reply_and_only_so_often(root):
    conversation = root.stored_conversation("support", *LOG)
    reader = root.colleague("reader@example.com", "/api/agents/support", "transcript_reader")
    assert rate(reader, conversation, 1, "up").status_code == 403
    with pytest.raises(NotFound):
        rate_reply(conversation, {"turn": 1, "rating": "up"}, actor=EndUser("support", "visitor", "v"))
    assert [rate(root, conversation, *each).status_code for each in ((5, "up"), (2, "up"), (1, "meh"))] == [
        404,
        404,
        400,
    ]
    statuses = [
        rate(root, conversation, 1, ("up", "down")[n % 2]).status_code for n in range(MAX_CHANGES_PER_REPLY + 1)
    ]
    assert statuses[-2:] == [200, 429]
    assert rate(root, conversation, 3, "up").status_code == 200


def test_the_console_shows_ratings_and_files_to_those_who_may_read(root):
    conversation, other = (root.stored_conversation("support", *LOG) for _ in range(2))
    Attachment.objects.create(**FILE, agent_id="support", conversation_id=conversation, data=b"Hi", sent=True)
    rate(root, conversation, 3, "down")
    console, link = Client(), f"{LIST}{conversation}/attachments/f1/"
    console.force_login(Person.objects.get(email=root.email))
    page = console.get(f"{LIST}{conversation}/change/").text
    assert all(text in page for text in ("Thumbs down", "&lt;b&gt;.txt", link))
    assert console.get(link).content == b"Hi"
    listed = console.get(f"{LIST}?thumbs_down=True").text
    assert (conversation in listed, other in listed) == (True, False)
    console.force_login(Person.objects.get(email=Rest.operator("stranger@example.com").email))
    assert console.get(link).status_code == 404
