"""Who gets a chat, through a real server's pages and sockets."""

import json
import re
import time
from base64 import b64decode

import jwt
import pytest
import requests

from tests.channels_app.web.conftest import Operator
from tests.channels_app.website.conftest import SHOP
from tests.support.api import PASSWORD
from tests.support.fake_model import say

OTHER = "https://shop.test.other.test"


def get(site, path, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return requests.get(site.server.url + path, headers=headers, allow_redirects=False, timeout=30)


def framed(site, origin, **headers):
    return get(site, f"/chat/{site.id}", Sec_Fetch_Dest="iframe", Referer=f"{origin}/", **headers)


def options(page):
    return json.loads(re.search(r'id="chat-options"[^>]*>(.*?)</script>', page.text)[1])


def ancestors(page):
    return page.headers["Content-Security-Policy"].partition("frame-ancestors ")[2]


def cookie(session_key):
    return {"Cookie": f"sessionid={session_key}"}


def token(secret, **claims):
    return jwt.encode({"sub": "u1", "exp": int(time.time()) + 600, **claims}, secret, "HS256")


def sign_in_member(site):
    site.api.post(f"{site.path}/users", {"email": "mo@example.com", "display_name": "Mo", "password": PASSWORD})
    http, url = requests.Session(), f"{site.server.url}/chat/{site.id}/sign-in"
    http.get(url)
    form = {"username": "mo@example.com", "email": "mo@example.com", "password": PASSWORD}
    assert options(http.post(url, form | {"csrfmiddlewaretoken": http.cookies["csrftoken"]}))["you"]["name"] == "Mo"
    return cookie(http.cookies["sessionid"])


@pytest.mark.parametrize(
    ("access", "origins", "link_is_open", "sites", "policy"),
    [
        ("restricted", [], False, [], "'none'"),
        ("restricted", [SHOP], False, [SHOP], SHOP),
        ("anyone", [], True, [SHOP, OTHER], "*"),
        ("anyone", [SHOP], True, [SHOP], SHOP),
    ],
)
def test_the_page_the_launcher_and_the_socket_follow_one_rule(new_site, access, origins, link_is_open, sites, policy):
    site = new_site(access=access, allowed_origins=origins, widget_enabled=True)
    page = get(site, f"/chat/{site.id}")
    assert (page.status_code, ancestors(page)) == (200 if link_is_open else 302, policy)
    assert site.join().outcome == ("visitor" if link_is_open else "unauthenticated")
    assert site.join(key=site.key).outcome == ("visitor" if link_is_open else "origin_not_allowed")
    for origin in (SHOP, OTHER):
        launcher, frame = get(site, f"/widget/{site.id}/launcher?key={site.key}", Origin=origin), framed(site, origin)
        seen = site.widget(origin).outcome, launcher.status_code, launcher.headers.get("Access-Control-Allow-Origin")
        if origin in sites:
            assert (*seen, frame.status_code, ancestors(frame)) == ("visitor", 200, origin, 200, policy)
            assert site.join(frame_ticket=options(frame)["frameTicket"]).outcome == "visitor"
            assert "X-Frame-Options" not in frame.headers
            assert not frame.cookies
        else:
            assert (*seen, frame.status_code, ancestors(frame)) == ("origin_not_allowed", 403, None, 403, "'none'")
    assert get(site, f"/widget/{site.id}/launcher?key={site.key}", Origin="null").status_code == 403


def test_a_restricted_agent_is_refused_as_an_unknown_one_is(new_site):
    site = new_site(widget_enabled=True)

    def answers(handle):
        launcher = get(site, f"/widget/{handle}/launcher?key=pk_live_0", Origin=SHOP)
        frame = get(site, f"/chat/{handle}", Sec_Fetch_Dest="iframe", Referer=SHOP)
        sockets = [site.join(handle=handle), site.join(handle=handle, frame_ticket="x"), site.join(SHOP, handle=handle)]
        page = get(site, f"/chat/{handle}")
        return [page.status_code, ancestors(page), frame.text, launcher.text, *(each.greeting for each in sockets)]

    assert answers(site.id) == answers("no-such-agent")


def test_another_origin_needs_the_key_and_its_cookies_count_for_nothing(server, new_site):
    owner = Operator(server)
    site = new_site(fields={"owner": owner.email}, allowed_origins=[SHOP])
    signed_in = cookie(owner.session_key)
    assert site.join(headers=signed_in).outcome == "operator"
    assert site.widget(headers=signed_in).outcome == "widget_disabled"
    site.set(widget_enabled=True)
    assert site.widget(headers=signed_in).outcome == "visitor"
    assert site.join(SHOP, headers=signed_in).outcome == "invalid_key"
    assert site.join(f"http://127.0.0.1:{server.port + 1}", headers=signed_in).outcome == "invalid_key"
    assert site.widget(key=new_site().key).outcome == "invalid_key"
    frame = options(framed(site, SHOP, **signed_in))
    assert frame["you"]["kind"] == site.join(headers=signed_in, frame_ticket=frame["frameTicket"]).outcome == "visitor"
    assert new_site(access="anyone").join(frame_ticket=frame["frameTicket"]).outcome == "frame_ticket_expired"
    assert get(site, "/api/agents", Authorization=f"Bearer {site.key}").status_code == 401

    site.set(access="anyone", allowed_origins=[])
    assert ancestors(get(site, f"/chat/{site.id}", **signed_in)) == "'none'"
    assert new_site(access="anyone").join(headers=signed_in).outcome == "visitor"


def test_a_visitor_keeps_their_own_conversations_and_sees_only_public_fields(site, new_site, model):
    model.script(say("Hello"))
    first = site.widget()
    secret, conversation = first.greeting["visitor"], first.say("Hi")["conversation"]
    assert not {"error", "duration_ms"} & set(first.until("done")[-1])
    assert "--chat-primary" in first.greeting["theme"]
    assert secret not in json.dumps([site.api.get(f"/api/conversations/{conversation}"), site.api.usage(site.id)])
    assert [each["id"] for each in site.widget(visitor=secret).ask("list")["results"]] == [conversation]

    elsewhere = new_site(access="anyone").join(visitor=secret)
    for stranger in (site.widget(), site.widget(visitor="short"), elsewhere):
        assert len(stranger.greeting["visitor"]) == 43
        assert stranger.ask("list")["results"] == []
        for request, fields in {
            "open": {},
            "cancel": {},
            "send": {"text": "Hi", "key": "k"},
            "feedback": {"turn": 3, "rating": "up"},
            "contact": {"email": "a@example.com"},
            "download": {"attachment": "a"},
        }.items():
            assert stranger.ask(request, conversation=conversation, **fields)["status"] == 404


def test_a_visitor_attaches_rates_exports_and_erases(site):
    guest, other = site.widget(), site.widget()
    kept = other.chat("Not theirs")
    url = site.server.url + guest.ask("upload", name="note.txt", size=5)["url"]
    attachment = requests.post(url, b"notes", headers={"Origin": SHOP}, timeout=60).json()["id"]
    sent = guest.ask("send", key="k", text="Read this", attachments=[attachment])
    guest.until("done")
    here = {"conversation": sent["conversation"]}
    assert get(site, guest.ask("download", attachment=attachment, **here)["url"]).content == b"notes"
    assert guest.ask("feedback", turn=sent["turn"], rating="down", **here)["type"] == "rated"
    assert guest.ask("contact", email="a@example.com", **here)["error"]["code"] == "no_missed_handoff"

    link = guest.ask("export")["url"]
    [exported] = get(site, link).json()["conversations"]
    assert exported["title"] == "Read this"
    assert [(file["id"], b64decode(file["data"])) for file in exported["attachments"]] == [(attachment, b"notes")]
    assert get(site, f"{link}x").status_code == 403
    assert guest.ask("erase")["count"] == 1
    assert guest.ask("list")["results"] == []
    assert other.chat("Still here", kept) == kept


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        ({"allowed_origins": ["b.test"]}, {"widget": "origin_not_allowed", "frame": "origin_not_allowed"}),
        ({"access": "restricted"}, {"link": "unauthenticated"}),
        ({"widget_enabled": False}, {"widget": "widget_disabled"}),
        ("rotate", {"widget": "invalid_key"}),
    ],
)
def test_a_change_closes_the_sockets_that_it_affects_and_no_others(site, change, codes):
    site.set(access="anyone")
    ticket = options(framed(site, SHOP))["frameTicket"]
    ticket = site.join(frame_ticket=ticket).ask("ping")["frame_ticket"]
    ways = {"widget": site.widget, "link": site.join, "frame": lambda: site.join(frame_ticket=ticket)}
    guests = {way: (join(), join()) for way, join in ways.items()}
    for _, talking in guests.values():
        talking.chat()
    site.api.post(f"{site.path}/website/rotate-key") if change == "rotate" else site.set(**change)
    for way, pair in guests.items():
        if way in codes:
            assert [*(guest.ending() for guest in pair), ways[way]().outcome] == [codes[way]] * 3
        else:
            assert [guest.ask("list")["type"] for guest in pair] == ["conversations"] * 2


@pytest.mark.parametrize("withdrawn", ["key", "origin", "user", "secret", "operator"])
def test_signed_links_end_with_the_access_that_they_came_from(site, withdrawn):
    api, path = site.api, site.path
    if withdrawn == "user":
        guest = site.join(headers=sign_in_member(site))
    elif withdrawn == "secret":
        guest = site.widget(user_token=token(api.post(f"{path}/website/signing-secret")["secret"]))
    elif withdrawn == "operator":
        operator = Operator(site.server)
        api.call("PUT", f"{path}/roles/{operator.email}", {"roles": ["editor"]})
        guest = site.join(headers={"Cookie": f"sessionid={operator.session_key}"})
    else:
        guest = site.widget()
    first, spare = (site.server.url + guest.ask("upload", name="note.txt", size=5)["url"] for _ in range(2))
    attachment = requests.post(first, b"notes", timeout=60).json()["id"]
    conversation = guest.ask("send", key="k", text="Read this", attachments=[attachment])["conversation"]
    links = [guest.ask("download", attachment=attachment, conversation=conversation)["url"], guest.ask("export")["url"]]
    assert [get(site, link).status_code for link in links] == [200, 200]
    {
        "key": lambda: api.post(f"{path}/website/rotate-key"),
        "origin": lambda: site.set(allowed_origins=["b.test"]),
        "user": lambda: api.patch(f"{path}/users/mo@example.com", {"enabled": False}),
        "secret": lambda: api.post(f"{path}/website/signing-secret"),
        "operator": lambda: operator.post("/admin/logout/"),
    }[withdrawn]()
    for answer in (*(get(site, link) for link in links), requests.post(spare, b"notes", timeout=60)):
        assert (answer.status_code, answer.json()["error"]["code"]) == (403, "link_withdrawn")


def test_open_chats_hear_that_the_agent_stopped_started_or_was_deleted(site):
    guest = site.widget()
    site.api.post(f"{site.path}/stop")
    assert guest.receive() == {"type": "agent", "enabled": False}
    assert guest.chat() == "agent_disabled"
    assert options(framed(site, SHOP))["enabled"] is site.widget().greeting["enabled"] is False
    assert get(site, f"/widget/{site.id}/launcher?key={site.key}", Origin=SHOP).status_code == 409
    site.api.post(f"{site.path}/start")
    assert guest.receive() == {"type": "agent", "enabled": True}
    site.api.post(f"{site.path}/stop")
    site.api.call("DELETE", site.path)
    assert guest.ending() == "invalid_key"


def test_a_member_chats_past_the_daily_limit_until_they_are_disabled(site, new_site):
    site.set(visitor_daily_limit=1)
    signed_in = sign_in_member(site)
    talking, idle = site.join(headers=signed_in), site.join(headers=signed_in)
    assert talking.greeting["you"] == {"kind": "member", "name": "Mo"}
    conversation = talking.chat()
    assert talking.chat("Again", conversation) == conversation
    assert site.widget(headers=signed_in).outcome == "visitor"
    assert new_site().join(headers=signed_in).outcome == "unauthenticated"
    site.api.patch(f"{site.path}/users/mo@example.com", {"enabled": False})
    assert talking.ending() == idle.ending() == "access_ended"
    assert site.join(headers=signed_in).outcome == "unauthenticated"


def test_a_signed_user_is_the_same_on_every_device_until_the_secret_changes(site, new_site):
    site.set(visitor_daily_limit=1)
    assert site.widget(user_token=token("a" * 32)).outcome == "invalid_user_token"
    secret = site.api.post(f"{site.path}/website/signing-secret")["secret"]
    by_rest = site.api.conversation(site.id, "u1")
    named, visitor = site.widget(user_token=token(secret, name="Una")), site.widget()
    assert named.greeting["you"] == {"kind": "named", "name": "Una"}
    conversation = named.chat()
    assert named.chat("Again", conversation) == conversation != by_rest
    assert [each["id"] for each in site.widget(user_token=token(secret)).ask("list")["results"]] == [conversation]
    assert site.widget(user_token=token(secret, sub="u2")).ask("list")["results"] == []

    now = int(time.time())
    bad_claims = [{"exp": now - 600}, {"exp": now + 7200}, {"exp": None}, {"exp": float("inf")}, {"exp": "soon"}]
    bad_claims += [{"sub": ""}, {"sub": None}, {"sub": "a\0"}, {"sub": "a" * 201}, {"name": 7}]
    bad = [jwt.PyJWS().encode(json.dumps({"sub": "u", "exp": now + 60} | each).encode(), secret) for each in bad_claims]
    bad += ["x", "é.é.é", token(site.key), jwt.encode({"sub": "u1"}, secret), jwt.encode({"sub": "u1"}, None, "none")]
    assert {site.widget(user_token=each).outcome for each in bad} == {"invalid_user_token"}
    assert site.widget(OTHER, user_token=token(secret)).outcome == "origin_not_allowed"
    assert site.join(user_token=token(secret)).outcome == "unauthenticated"

    site.api.post(f"{site.path}/website/signing-secret")
    assert named.ending() == site.widget(user_token=token(secret)).outcome == "invalid_user_token"
    assert visitor.ask("list")["type"] == "conversations"
    assert secret not in site.server.output + json.dumps(site.api.get(f"{site.path}/changes"))


def test_a_refused_origin_is_listed_until_it_is_allowed(site):
    site.widget("https://wrong-key.test", key="pk_live_0")
    site.widget("https://new.test:8443")
    assert [each["origin"] for each in site.api.get(f"{site.path}/website/refused-origins")["results"]] == [
        "https://new.test:8443"
    ]
    site.api.post(f"{site.path}/website/allowed-origins", {"origin": "https://new.test:8443"})
    assert site.widget("https://new.test:8443").outcome == site.widget().outcome == "visitor"
    assert site.api.get(f"{site.path}/website/refused-origins")["results"] == []


def test_limits_hold_for_a_visitor_who_clears_their_storage(site):
    site.set(visitor_daily_limit=3, session_message_cap=2)
    guest = site.widget()
    conversation = guest.chat()
    assert [guest.chat("Two", conversation), guest.chat("Three", conversation)] == [conversation, "conversation_limit"]
    repeats = {guest.ask("send", text="Three", key="k")["conversation"] for _ in range(3)}
    fresh = site.widget(headers={"X-Forwarded-For": "192.0.2.1"})  # which nobody said to believe
    refusal = fresh.say("Four")
    assert (len(repeats), refusal["status"], refusal["error"]["code"]) == (1, 429, "daily_limit")
    assert 80_000 < refusal["error"]["retry_after"] <= 86_400
    assert fresh.ask("list")["results"] == []
    site.set(visitor_daily_limit=0)
    assert fresh.say("Four")["type"] == "accepted"
