import re
from datetime import timedelta

import pytest
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.utils import timezone

from agents.models import Change, Member, Person, SsoProvider, Ticket
from tests.agents.sign_in.conftest import ADA, CONSOLE, PUBLIC, SUBDOMAIN, Browser
from tests.support.console import Operator
from tests.support.fake_identity import CLIENT_SECRET
from tests.support.rest import Rest
from tests.support.server import free_port

AS_MEMBER, AS_OPERATOR = "/chat/support/sso/idp", "/admin/login/sso/idp"
every_kind = pytest.mark.parametrize("kind", ["google", "github", "openid_connect"])


@every_kind
def test_a_verified_email_opens_the_account_of_the_page_it_began_on(add_provider, identity, user, operator, kind):
    provider, member, staff = add_provider(kind), Browser(), Browser()
    identity.emails = {"Ada@Example.com": True}
    assert f"Continue with {provider['name']}" in member.go("/chat/support/sign-in").text
    member.go(AS_MEMBER)
    assert (member.member(), member.operator(), member.visited[-1]) == (ADA, None, f"{PUBLIC}/chat/support")
    staff.go(f"{AS_OPERATOR}?next=/admin/two-factor/")
    assert (staff.member(), staff.operator(), staff.visited[-1]) == (None, ADA, f"{PUBLIC}/admin/two-factor/")
    assert identity.asked[0]["redirect_uri"] == provider["callback_url"] == f"{PUBLIC}/sso/idp/callback"
    assert Member.objects.get().last_sign_in_method == provider["name"]
    assert not any(model.objects.exists() for model in (SocialApp, SocialAccount, SocialToken))


@every_kind
@pytest.mark.parametrize("verified", [False, "false", None])
def test_an_unverified_email_is_not_linked(add_provider, identity, user, operator, kind, verified):
    add_provider(kind)
    identity.emails = {ADA: verified}
    browser = Browser()
    for start in (AS_MEMBER, AS_OPERATOR):
        assert "has not verified your email" in browser.go(start).text
    assert (browser.member(), browser.operator()) == (None, None)


@every_kind
def test_a_wrong_state_or_a_refused_consent_signs_nobody_in(add_provider, identity, user, kind):
    add_provider(kind)
    browser, other = Browser(), Browser()
    callback = browser.go(AS_MEMBER, stop_at="/callback?")
    assert browser.go(re.sub("state=.*", "state=wrong", callback)).status_code == 400
    assert "another browser" in other.go(callback).text
    identity.consents = False
    assert "cancelled or denied" in browser.go(AS_MEMBER).text
    assert (browser.member(), other.member()) == (None, None)


@every_kind
def test_being_verified_grants_nothing(root, add_provider, kind):
    add_provider(kind)
    browser = Browser()

    def is_kept_out():
        pages = [browser.go(start) for start in (AS_MEMBER, AS_OPERATOR)]
        told = all(page.status_code == 403 and f"{ADA} is not" in page.text for page in pages)
        return told and not browser.member() and not browser.operator()

    root.post(f"{root.agent('Sales')}/users", {"email": ADA})
    assert is_kept_out()
    assert (Member.objects.count(), Person.objects.count()) == (1, 1)
    root.post("/api/agents/support/users", {"email": ADA, "enabled": False})
    root.post("/api/operators", {"email": ADA, "active": False})
    assert is_kept_out()


def test_only_the_addresses_that_github_verified_count(add_provider, identity, user):
    add_provider("github")
    browser = Browser()
    identity.emails = {ADA: False, "eve@example.com": True}
    assert "eve@example.com is not a user of Support" in browser.go(AS_MEMBER).text
    identity.emails = {"home@example.org": True, ADA: True}
    browser.go(AS_MEMBER)
    assert browser.member() == ADA


def test_a_group_admits_for_as_long_as_the_rule_stands(root, add_provider, identity):
    add_provider(groups_claim="teams")
    root.patch("/api/agents/support", {"admission": {"openid_groups": ["helpdesk"]}})
    browser = Browser()
    identity.claims = {"teams": ["sales", 5], "groups": ["helpdesk"]}
    assert browser.go(AS_MEMBER).status_code == 403
    identity.claims = {"teams": ["helpdesk"]}
    browser.go(AS_MEMBER)
    assert browser.member() == ADA
    root.patch("/api/agents/support", {"admission": {"openid_groups": []}})
    assert browser.member() is None


def test_it_comes_back_signed_in_on_the_host_where_it_began(add_provider, identity, user, operator, separate_console):
    add_provider()
    separate_console()
    browser = Browser()
    browser.go(SUBDOMAIN + AS_MEMBER)
    assert browser.visited[-1] == f"{SUBDOMAIN}/chat/support"
    browser.go(CONSOLE + AS_OPERATOR)
    assert (browser.member(origin=SUBDOMAIN), browser.operator(CONSOLE)) == (ADA, ADA)
    assert (browser.member(), browser.operator()) == (None, None)
    assert {asked["redirect_uri"] for asked in identity.asked} == {f"{PUBLIC}/sso/idp/callback"}


def test_the_hand_over_works_once_briefly_and_only_where_it_was_meant(add_provider, user, operator):
    add_provider()
    browser, other = Browser(), Browser()

    def hand_over(start=SUBDOMAIN + AS_MEMBER):
        return browser.go(start, stop_at="/finish?")

    other.go(SUBDOMAIN + AS_MEMBER, stop_at="/leave?")
    assert other.go(hand_over()).status_code == 400
    assert browser.go(hand_over(AS_MEMBER).replace(AS_MEMBER, AS_OPERATOR)).status_code == 400
    late = hand_over()
    assert Ticket.objects.get().expires_at <= timezone.now() + timedelta(seconds=60)
    Ticket.objects.update(expires_at=timezone.now())
    assert browser.go(late).status_code == 400
    assert [browser.member(origin=SUBDOMAIN), other.member(origin=SUBDOMAIN), browser.operator()] == [None] * 3
    url = hand_over()
    assert [browser.go(url).status_code for _ in range(2)] == [302, 400]


def test_a_provider_serves_only_whom_it_is_for(root, add_provider, user, operator):
    add_provider(for_operators=False)
    browser = Browser()
    assert "Continue with" not in browser.go("/admin/login/").text
    assert browser.go(AS_OPERATOR).status_code == 404
    finish = browser.go(AS_MEMBER, stop_at="/finish?")
    root.patch("/api/sso-providers/idp", {"for_members": False})
    assert (browser.go(finish).status_code, browser.member()) == (404, None)


@pytest.mark.parametrize("fault", ["secret", "audience", "subject", "expired", "down"])
def test_a_providers_fault_is_a_clear_page_and_a_log_line(add_provider, identity, user, fault, caplog):
    down = {"server_url": f"http://127.0.0.1:{free_port()}"}
    add_provider(**{"secret": {"client_secret": "mistyped-secret"}, "down": down}.get(fault, {}))
    identity.claims = {"audience": {"aud": "other"}, "subject": {"sub": "8"}, "expired": {"exp": 1}}.get(fault, {})
    browser = Browser()
    page = browser.go(AS_MEMBER)
    assert (page.status_code, browser.member()) == (503, None)
    assert "Signing in with OpenID Connect failed" in page.text
    assert "Single sign-on with idp failed" in caplog.text
    assert ("invalid_client" in caplog.text) == (fault == "secret")
    assert "mistyped-secret" not in caplog.text + page.text


def test_the_secret_is_write_only_and_follows_no_new_address(root, add_provider):
    add_provider()
    path, moved = "/api/sso-providers/idp", {"server_url": "https://login.example.test"}
    admin = Operator("admin", administrator=True)
    seen = [root.get(path), admin.text("/admin/sign-in/providers/idp/"), *SsoProvider.objects.values()]
    assert CLIENT_SECRET not in str([*seen, *Change.objects.values()])
    assert root.refusal("PATCH", path, moved) == (400, "invalid", "client_secret")
    assert root.refusal("PATCH", path, {"kind": "github"}) == (400, "invalid", "kind")
    plain = {"server_url": "http://login.example.test", "client_secret": "x"}
    assert root.refusal("PATCH", path, plain) == (400, "invalid", "server_url")
    assert root.patch(path, moved | {"client_secret": "again"})["server_url"] == moved["server_url"]
    root.call("DELETE", path)
    assert root.rows("/api/sso-providers") == []


def test_only_administrators_manage_providers_and_allauths_pages_do_not_exist(add_provider):
    add_provider()
    plain, admin = Operator("plain"), Operator("admin", administrator=True)
    assert Rest.operator("rest@example.com").refusal("GET", "/api/sso-providers/idp")[0] == 403
    for page in ("", "add/google/", "providers/idp/"):
        assert plain.get(f"/admin/sign-in/{page}").status_code == 403
    assert plain.post("/admin/sign-in/providers/idp/delete/").status_code == 403
    pages = ["/accounts/login/", "/accounts/signup/", "/admin/socialaccount/socialapp/", "/admin/mfa/authenticator/"]
    assert {admin.get(page).status_code for page in [*pages, "/admin/account/emailaddress/"]} == {404}


@every_kind
def test_an_address_that_only_looks_the_same_in_lower_case_is_not_linked(root, add_provider, identity, kind):
    add_provider(kind)
    root.post("/api/agents/support/users", {"email": "kate@example.com"})
    root.post("/api/operators", {"email": "kate@example.com"})
    identity.emails = {"\N{KELVIN SIGN}ate@example.com": True}
    browser = Browser()
    assert [browser.go(start).status_code for start in (AS_MEMBER, AS_OPERATOR)] == [403, 403]
    assert (browser.member(), browser.operator()) == (None, None)
