"""What needs a deployment's own settings: a proxy, tight rates and a base domain."""

import pytest
import requests

from tests.support.server import Deployment


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    variables = {"RETINUE_TRUSTED_PROXIES": "127.0.0.0/8", "RETINUE_CHAT_RATE_SCALE": "0.02"}
    deployment = Deployment(tmp_path_factory.mktemp("proxied"), RETINUE_BASE_DOMAIN="chat.test", **variables)
    yield deployment.serve()
    deployment.close()


def at(address):
    return {"headers": {"X-Forwarded-For": f"203.0.113.99, {address}"}}


def test_the_daily_limit_follows_both_the_network_and_the_visitor(proxied, new_site):
    site = new_site(proxied, access="anyone", visitor_daily_limit=1)
    first = site.join(**at("2001:db8::1"))
    assert first.say("Hi")["type"] == "accepted"
    assert site.join(**at("2001:db8::2")).chat() == "daily_limit"
    assert site.join(visitor=first.greeting["visitor"], **at("192.0.2.1")).chat() == "daily_limit"
    assert site.join(**at("192.0.2.1")).say("Hi")["type"] == "accepted"
    assert new_site(proxied, access="anyone", visitor_daily_limit=1).join(**at("192.0.2.1")).say("Hi")["turn"]


def test_messages_and_new_conversations_are_paced_by_address(proxied, new_site):
    site = new_site(proxied, access="anyone", visitor_daily_limit=0)
    guest = site.join(**at("192.0.2.2"))
    conversation = [guest.chat() for _ in range(6)][-1]
    too_many_new, too_many = guest.say("Hi")["error"], guest.say("Hi", conversation)["error"]
    assert "Too many new conversations" in too_many_new["message"]
    assert "Too many messages" in too_many["message"]
    assert 0 < too_many["retry_after"] <= 60 < too_many_new["retry_after"] <= 600
    assert site.join(**at("192.0.2.3")).say("Hi")["type"] == "accepted"


def test_sockets_and_their_frames_are_limited(proxied, new_site):
    site = new_site(proxied, access="anyone")
    guests = [site.join(**at("192.0.2.4")) for _ in range(11)]
    assert [guest.outcome for guest in guests] == ["visitor"] * 10 + ["too_many_sockets"]
    for _ in range(12):
        guests[0].send("ping")
    assert guests[0].ending() == "rate_limited"
    outcomes = []
    while "rate_limited" not in outcomes:
        outcomes.append(site.join("https://a.test", **at("192.0.2.5")).outcome)
        assert len(outcomes) <= 25  # 12 a minute, and a minute may end meanwhile
    assert outcomes[:12] == ["invalid_key"] * 12


def test_an_agents_own_host_serves_its_chat_and_no_console(proxied, new_site):
    site, other = new_site(proxied, access="anyone"), new_site(proxied, access="anyone")
    site.api.patch(site.path, {"slug": "old"})
    renamed = site.api.patch(site.path, {"slug": "help"})
    assert renamed["website"]["subdomain_url"] == f"http://help.chat.test:{proxied.port}"

    def get(host, path):
        headers = {"Host": host, "Authorization": f"Bearer {site.api.token}"}
        return requests.get(proxied.url + path, headers=headers, allow_redirects=False, timeout=30)

    for host in ("help.chat.test", "OLD.chat.test:80", "help.chat.test."):
        assert f"/ws/chat/{site.id}" in get(host, "/").text
        assert get(host, "/static/chat/chat.js").status_code == get(host, "/chat/help/sign-in").status_code == 200
        for path in ("/admin/", "/admin/login/", "/api/agents", "/v1/models"):
            assert get(host, path).status_code == 404
        assert get(host, f"/chat/{other.id}").status_code == 302  # as for an agent that does not exist
    assert get("chat.test", "/admin/login/").status_code == 404
    assert site.join(host="help.chat.test", **at("192.0.2.6")).outcome == "visitor"
