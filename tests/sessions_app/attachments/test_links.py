"""The path of a browser's file, through the ASGI application's own routes."""

import json
from datetime import timedelta

import pytest
from asgiref.testing import ApplicationCommunicator
from django.db import transaction
from django.utils import timezone

from agents.errors import Refusal
from agents.people.access import EndUser
from agents.process.loop import wait_for
from channels_app.streaming import router
from channels_app.web.callers import Caller
from channels_app.web.standing import standing_of
from channels_app.website.entrance import Entrance
from channels_app.website.site import find_site
from sessions_app.attachments import links, uploads
from sessions_app.conversations import start_conversation
from sessions_app.models import Attachment, Conversation
from sessions_app.tasks import sweep_unsent_uploads
from tests.support.rest import Rest

SITE = "https://shop.test"
ADA, BOB = EndUser("support", "visitor", "ada"), EndUser("support", "visitor", "bob")


@pytest.fixture(autouse=True)
def _agent(transactional_db):
    root = Rest.operator("root@example.com", administrator=True)
    root.agent("Support")
    root.patch("/api/agents/support", {"website": {"access": "anyone"}})


def standing(who):
    return standing_of(Caller(find_site("support"), who, "", Entrance()))


def download_url(conversation, attachment, *, actor):
    return links.download_url(conversation, attachment, actor=actor, standing=standing(actor))


def call(method, path, body=b"", origin=SITE, address="192.0.2.1"):
    async def exchange():
        scope = {"type": "http", "method": method, "path": path, "query_string": b"", "client": (address, 1)}
        talk = ApplicationCommunicator(router.serve, scope | {"headers": [(b"origin", origin.encode())]})
        await talk.send_input({"type": "http.request", "body": body})
        return await talk.receive_output(60), await talk.receive_output(60)

    start, end = wait_for(exchange())
    return start["status"], {name.decode(): value.decode() for name, value in start["headers"]}, end["body"]


def ticket(who=ADA, name="a.txt", size=5):
    return links.upload_ticket(who, "support", SITE, name, size, standing=standing(who))["url"]


def post(url, body=b"Hello", **options):
    status, _, answer = call("POST", url, body, **options)
    return json.loads(answer)["id"] if status == 201 else (status, json.loads(answer)["error"]["code"])


def code_of(action, *arguments, **options):
    with pytest.raises(Refusal) as caught:
        action(*arguments, **options)
    return caught.value.code


@transaction.atomic
def sent(attachment, who=ADA):
    conversation = start_conversation("support", actor=who, channel="web").id
    uploads.bind([attachment], conversation, "support", actor=who)
    return conversation


def test_a_ticket_works_once_from_its_own_site_for_its_own_size():
    url = ticket()
    assert call("OPTIONS", url, origin="https://other.test")[1]["access-control-allow-origin"] == SITE
    assert post(url, origin=f"{SITE}.other.test") == (403, "origin_not_allowed")
    assert post(url, b"Hello again") == (403, "wrong_size")
    assert post(url[:-2]) == (404, "link_not_found")
    status, headers, answer = call("POST", url, b"Hello")
    assert (status, headers["access-control-allow-origin"]) == (201, SITE)
    assert json.loads(answer) == {
        "id": Attachment.objects.get().pk,
        "name": "a.txt",
        "media_type": "text/plain",
        "size": 5,
    }
    assert post(url) == (409, "link_used")


def test_a_page_can_read_why_its_file_was_refused(monkeypatch):
    status, headers, answer = call("POST", ticket(), b"     ")
    assert (status, headers["access-control-allow-origin"]) == (400, SITE)
    assert json.loads(answer)["error"]["message"] == "a.txt has no text in it."
    monkeypatch.setattr(links, "LINK_SECONDS", -1)
    assert post(ticket()) == (403, "link_expired")


def test_a_ticket_is_refused_before_any_byte_is_sent():
    assert code_of(ticket, size=11 * 2**20) == "file_too_large"
    assert code_of(ticket, size=0) == "empty_file"
    assert code_of(ticket, name="folder/\u202e") == "invalid"
    assert code_of(ticket, EndUser("another", "visitor", "ada")) == "agent_not_found"


def test_daily_limits_hold_for_a_person_and_for_a_visitors_address(monkeypatch):
    monkeypatch.setattr(uploads, "DAILY_FILES", 1)
    monkeypatch.setattr(uploads, "DAILY_BYTES", 12)
    post(ticket())
    assert code_of(ticket, size=8) == "upload_limit"
    assert post(ticket(), address="192.0.2.2") == post(ticket(BOB)) == (429, "upload_limit")
    post(ticket(BOB), address="192.0.2.2")
    post(ticket(EndUser("support", "named", "cy")))
    assert Attachment.objects.count() == 3


def test_a_file_is_its_uploaders_alone_and_downloads_only_as_a_file(monkeypatch):
    page = b"<html><script>alert(1)</script>Hi"
    attachment = post(ticket(name='C:\\docs\\é"\r\n.html', size=len(page)), page)
    assert code_of(sent, attachment, BOB) == "attachment_unavailable"
    conversation = sent(attachment)
    assert code_of(sent, attachment) == "attachment_unavailable"
    assert code_of(download_url, conversation, attachment, actor=BOB) == "conversation_not_found"
    assert code_of(download_url, conversation, post(ticket(BOB)), actor=ADA) == "attachment_not_found"
    status, headers, body = call("GET", url := download_url(conversation, attachment, actor=ADA))
    assert (status, body, headers["content-type"]) == (200, page, "application/octet-stream")
    assert headers["content-disposition"] == "attachment; filename*=utf-8''%C3%A9%22.html"
    assert "sandbox" in headers["content-security-policy"]
    assert post(url.replace("/files/", "/uploads/")) == (404, "link_not_found")
    monkeypatch.setattr(links, "LINK_SECONDS", -1)
    assert call("GET", download_url(conversation, attachment, actor=ADA))[0] == 403
    Conversation.objects.filter(pk=conversation).delete()
    assert call("GET", url)[0] == 404


def test_only_old_unsent_uploads_are_swept():
    used, _, fresh = (post(ticket()) for _ in range(3))
    sent(used)
    Attachment.objects.exclude(pk=fresh).update(created_at=timezone.now() - timedelta(hours=25))
    sweep_unsent_uploads()
    assert set(Attachment.objects.values_list("pk", flat=True)) == {used, fresh}
