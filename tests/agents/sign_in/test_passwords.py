import re

import pytest
from django.contrib.auth.hashers import MD5PasswordHasher
from django.utils import timezone

from agents.errors import Unauthenticated
from agents.models import Member, Person, RateWindow, Ticket
from agents.people.access import Actor, access_changed
from agents.people.tokens import create_token
from agents.sign_in.members import current_member, member_in_session
from tests.agents.sign_in.conftest import ADA, NEW_PASSWORD, SUBDOMAIN, Browser
from tests.support.api import PASSWORD
from tests.support.rest import Rest

PAGES = ["/chat/support/sign-in", "/admin/login/"]


def test_a_member_signs_in_to_one_agent_and_nothing_else(root, user):
    root.post(f"{root.agent('Sales')}/users", {"email": ADA, "password": NEW_PASSWORD})
    root.post("/api/operators", {"email": ADA, "password": NEW_PASSWORD})
    browser = Browser()
    assert "Sign in to Support" in browser.go("/chat/support").text
    assert browser.sign_in(email=" ADA@example.com").url == "/chat/support"
    assert (browser.member(), browser.member("sales"), browser.operator()) == (ADA, None, None)
    assert "password is wrong" in browser.sign_in("/chat/sales/sign-in").text
    assert "password is wrong" in browser.sign_in("/admin/login/").text
    assert "Sign in to Retinue" in browser.go("/admin/").text
    assert Member.objects.get(agent="support").last_sign_in_method == "password"

    planted = browser.session().session_key
    browser.sign_in("/chat/sales/sign-in", password=NEW_PASSWORD)
    assert (browser.member(), browser.member("sales")) == (ADA, ADA)
    assert not browser.session().exists(planted)


@pytest.mark.parametrize("page", PAGES)
def test_unknown_wrong_and_passwordless_get_the_same_answer_for_the_same_work(root, user, operator, page, monkeypatch):
    root.post("/api/agents/support/users", {"email": "sso@example.com"})
    root.post("/api/operators", {"email": "sso@example.com"})
    hashed, encode = [], MD5PasswordHasher.encode
    monkeypatch.setattr(MD5PasswordHasher, "encode", lambda *given: hashed.append(1) or encode(*given))
    answers = set()
    for email in (ADA, "who@example.com", "sso@example.com"):
        hashed.clear()
        response = Browser().sign_in(page, email, "not the password")
        answers.add((response.status_code, re.sub(r'value="[^"]*"', "", response.text), len(hashed)))
    [(_, text, hashes)] = answers
    assert ("password is wrong" in text, hashes) == (True, 1)


@pytest.mark.parametrize("change", [{"enabled": False}, {"password": NEW_PASSWORD}, {"email": "b@example.com"}, None])
def test_a_change_to_the_member_signs_them_out(root, user, change, django_assert_num_queries):
    browser = Browser()
    browser.sign_in()
    sign_in = member_in_session(browser.session(), "support")
    with django_assert_num_queries(1):
        assert current_member(sign_in, {}).kind == "member"
    root.call("PATCH" if change else "DELETE", user, change)
    assert browser.member() is None
    assert "password is wrong" in browser.sign_in().text


def test_signing_out_ends_what_an_open_socket_holds(user, django_capture_on_commit_callbacks):
    browser, elsewhere, told = Browser(), Browser(), []
    browser.sign_in(), elsewhere.sign_in()
    held = member_in_session(browser.session(), "support")
    assert browser.go("/chat/support/sign-out").status_code == 405

    def listen(participant, **signal):
        told.append(participant)

    access_changed.connect(listen)
    with django_capture_on_commit_callbacks(execute=True):
        assert browser.submit("/chat/support/sign-out").url == "/chat/support/sign-in"
    access_changed.disconnect(listen)
    assert told == [f"member:{held.member_id}"]
    with pytest.raises(Unauthenticated):
        current_member(held, {})
    assert elsewhere.member() == ADA
    Ticket.objects.update(expires_at=timezone.now())
    assert elsewhere.member() is None


@pytest.mark.parametrize("wanted", ["//elsewhere.test/", "/\\elsewhere.test", "https://elsewhere.test", "x", "/a\nb"])
def test_signing_in_never_leads_to_another_site(user, operator, wanted):
    assert [Browser().sign_in(page, next=wanted).url for page in PAGES] == ["/chat/support", "/admin/"]


def test_an_agents_subdomain_signs_in_only_its_own_members(root, user):
    root.agent("Sales")
    browser = Browser()
    assert browser.sign_in(f"{SUBDOMAIN}/chat/support/sign-in", next="/?c=1").url == "/chat/support?c=1"
    assert (browser.member(origin=SUBDOMAIN), browser.member()) == (ADA, None)
    assert browser.go(f"{SUBDOMAIN}/chat/sales/sign-in").status_code == 404


@pytest.mark.parametrize("page", PAGES)
def test_guessing_is_throttled_without_locking_the_owner_out(user, operator, page):
    usual, stranger = Browser("192.0.2.1"), Browser("198.51.100.1")
    assert {usual.sign_in(page).status_code for _ in range(12)} == {302}  # successes are not counted
    assert [stranger.sign_in(page, password="x").status_code for _ in range(35)] == [200] * 10 + [429] * 25
    assert "Try again in 5 minutes" in stranger.sign_in(page).text
    assert Browser("192.0.2.2").sign_in(page).status_code == 302

    for number in range(20):
        Browser(f"198.51.100.{number + 2}").sign_in(page, password="x")
    assert Browser("192.0.2.3").sign_in(page).status_code == 429
    assert usual.sign_in(page).status_code == 302
    RateWindow.objects.update(ends=0)
    assert Browser("192.0.2.3").sign_in(page).status_code == 302


def test_one_address_cannot_try_many_accounts(user):
    stranger = Browser()
    statuses = [stranger.sign_in(email=f"{number}@example.com").status_code for number in range(101)]
    assert statuses == [200] * 100 + [429]


@pytest.mark.parametrize("typed", ["a\0b", "x" * 5000, "İ@example.com", ""])
def test_odd_input_is_refused_on_the_form(user, typed, settings):
    settings.SENDS_EMAIL = True
    for page in PAGES:
        assert Browser().sign_in(page, typed, typed).status_code == 200
    assert Browser().submit("/chat/support/forgot-password", email=typed).status_code == 200


def test_an_operator_changes_their_password_by_rest(operator):
    ada = Rest(create_token({"name": "t"}, actor=Actor.of(Person.objects.get(email=ADA), "command"))[1])
    ada.post("/api/me/password", {"current_password": PASSWORD, "password": NEW_PASSWORD})
    assert Browser().sign_in("/admin/login/", password=NEW_PASSWORD).status_code == 302
    wrong = {"current_password": PASSWORD, "password": PASSWORD}
    refusals = [ada.refusal("POST", "/api/me/password", wrong) for _ in range(11)]
    assert refusals == [(400, "invalid", "current_password")] * 10 + [(429, "rate_limited")]
