"""The website's settings, by REST and on the Channels tab."""

import html
import re
from types import SimpleNamespace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.document import document_of
from agents.errors import Unauthenticated
from agents.models import Agent
from channels_app.models import RefusedOrigin, WebsiteKeys
from channels_app.website import entrance, refused_origins
from channels_app.website.origins import parse_origin
from governance.quota.actions import quota_status
from tests.support.console import Operator
from tests.support.rest import Rest

pytestmark = pytest.mark.django_db

TAB = "/admin/agents/agent/support/channels/"


@pytest.fixture
def root():
    return Rest.operator("root@example.com", administrator=True)


def test_a_new_agent_is_restricted_and_its_answer_can_be_sent_back(root):
    path = root.agent()
    shown = root.get(path)
    key = shown["website"]["publishable_key"]
    assert re.fullmatch("pk_live_[0-9a-f]{32}", key)
    embed = f'<script src="http://testserver/widget.js" data-agent="support" data-key="{key}" async></script>'
    assert shown["website"] == {
        "access": "restricted",
        "allowed_origins": [],
        "session_message_cap": 0,
        "visitor_daily_limit": 50,
        "widget_enabled": False,
        "chat_url": "http://testserver/chat/support",
        "publishable_key": key,
        "embed_code": embed,
    }
    changes = {"publishable_key": "mine", "allowed_origins": ["https://A.test/", "https://a.test:443/page"]}
    changed = root.patch(path, shown | {"website": shown["website"] | changes})
    assert (changed["version"], changed["website"]) == (1, shown["website"] | {"allowed_origins": ["https://a.test"]})
    assert root.post(f"{path}/website/rotate-key")["website"]["publishable_key"] != key
    for field, value in {"allowed_origins": ["*"], "access": "all", "visitor_daily_limit": -1, "colour": 1}.items():
        assert root.refusal("PATCH", path, {"website": {field: value}}) == (400, "invalid", f"website.{field}")


def test_a_list_of_agents_costs_no_query_for_each(root):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert all(root.column("/api/agents", "website"))
        return len(captured)

    root.agent()
    queries()  # a token's first use is noted
    before = queries()
    root.agent("Second")
    assert queries() == before


def test_only_the_owner_handles_the_signing_secret_and_it_is_stored_encrypted(root):
    agent = root.agent()
    path, editor = f"{agent}/website/signing-secret", root.colleague("ed@example.com", agent, "editor")
    assert editor.refusal("POST", path)[0] == editor.refusal("DELETE", path)[0] == 403
    assert root.colleague("in@example.com", agent, "inbox").refusal("POST", f"{agent}/website/rotate-key")[0] == 403
    secret = root.post(path)["secret"]
    assert secret not in f"{root.get(path)} {root.get(agent)} {list(WebsiteKeys.objects.values())}"
    assert editor.get(path)["created_at"]
    root.call("DELETE", path)
    assert root.get(path) == {"created_at": None}


def test_a_flood_of_refused_origins_makes_few_writes_and_a_short_list(root, client, monkeypatch):
    key = root.get(root.agent(website={"widget_enabled": True}))["website"]["publishable_key"]
    for minute, stored in enumerate([10, 20, 20]):
        monkeypatch.setattr(refused_origins, "time", SimpleNamespace(monotonic=lambda minute=minute: 60 * minute))
        for number in range(15):
            client.get(f"/widget/support/launcher?key={key}", headers={"Origin": f"https://{minute}.x{number}.test"})
        assert RefusedOrigin.objects.count() == stored
    assert not RefusedOrigin.objects.filter(origin__startswith="https://0.")


def test_a_frame_ticket_expires(monkeypatch):
    ticket = entrance.frame_ticket("support", parse_origin("https://a.test"))
    assert str(entrance.framed_entrance(ticket, "support").origin) == "https://a.test"
    monkeypatch.setattr(entrance, "FRAME_TICKET_SECONDS", -1)
    with pytest.raises(Unauthenticated, match="expired"):
        entrance.framed_entrance(ticket, "support")


def test_going_public_prompts_for_a_quota_until_one_is_set():
    owner = Operator("ada", administrator=True)
    agent = owner.agent("Support")
    page = owner.text(TAB)
    assert "Set a quota" not in page
    form = {"panel": "website", "seen": html.unescape(re.search(r'name="seen" value="(.*website.*?)"', page)[1])}
    form |= {"website.access": "anyone", "website.visitor_daily_limit": 5, "website.session_message_cap": 0}
    refused = owner.post(TAB, form | {"website.allowed_origins": "a.test\r\n*.b.test"}).text
    assert "Wildcards are not supported" in refused
    assert re.search(r"a\.test\s+\*\.b\.test</textarea>", refused)
    assert "Set a quota" in owner.post(TAB, form | {"website.allowed_origins": "A.test/\r\n"}, follow=True).text
    assert document_of(Agent.objects.get())["website"]["allowed_origins"] == ["a.test"]
    assert owner.post(TAB, {"panel": "publicquota", "limit_tokens": "lots"}).status_code == 400
    assert "Set a quota" not in owner.post(TAB, {"panel": "publicquota", "limit_tokens": 900}, follow=True).text
    assert quota_status(agent).limit_tokens == 900


def test_the_tab_allows_an_origin_rotates_the_key_and_shows_a_secret_once(client, monkeypatch):
    monkeypatch.setattr(refused_origins, "_noted", {})
    owner = Operator("ada", administrator=True)
    key = owner.agent("Support", website={"widget_enabled": True}).website_keys.publishable_key

    def launcher():
        return client.get(f"/widget/support/launcher?key={key}", headers={"Origin": "https://a.test"})

    assert launcher().status_code == 403
    assert "Allow https://a.test" in owner.text(TAB)
    owner.post(TAB, {"panel": "refusedorigins", "origin": "https://a.test"})
    assert launcher().json()["name"] == "Support"
    owner.post(TAB, {"panel": "widget"})
    assert launcher().json()["error"]["code"] == "invalid_key"

    shown = owner.post(TAB, {"panel": "signingsecret"})
    assert "no-store" in shown.headers["Cache-Control"]
    assert re.search("sig_[0-9a-f]{64}", shown.text)[0] not in owner.text(TAB)
    first = WebsiteKeys.objects.get().encrypted_signing_secret
    owner.post(TAB, {"panel": "signingsecret"})  # a reload
    assert WebsiteKeys.objects.get().encrypted_signing_secret == first
    owner.post(TAB, {"panel": "signingsecret", "replaces": re.search('"replaces" value="(.*?)"', shown.text)[1]})
    assert WebsiteKeys.objects.get().encrypted_signing_secret != first
