from types import SimpleNamespace

import pytest
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.core.management import call_command

from agents.models import Person, Ticket
from agents.people.access import Actor
from agents.people.tokens import create_token
from tests.agents.sign_in.conftest import ADA, NEW_PASSWORD, Browser, totp
from tests.support.api import PASSWORD
from tests.support.rest import Rest

CODE_PAGE, OWN = "/admin/login/code", "/api/me/two-factor"


@pytest.fixture
def ada(operator):
    return Rest(create_token({"name": "t"}, actor=Actor.of(Person.objects.get(email=ADA), "command"))[1])


@pytest.fixture
def factor(ada):
    secret = ada.post(f"{OWN}/start", {"current_password": PASSWORD})["secret"]
    codes = ada.post(f"{OWN}/confirm", {"code": totp(secret)})["recovery_codes"]
    return SimpleNamespace(secret=secret, codes=codes)


def signs_in_with(code):
    browser = Browser()
    browser.sign_in("/admin/login/")
    browser.submit(CODE_PAGE, code=code)
    return browser.operator() == ADA


def test_setting_up_needs_the_password_and_a_code_and_stores_nothing_readable(ada, operator):
    assert ada.refusal("POST", f"{OWN}/start", {}) == (400, "invalid", "current_password")
    assert ada.refusal("POST", f"{OWN}/confirm", {"code": "1"}) == (409, "no_setup")
    secret = ada.post(f"{OWN}/start", {"current_password": PASSWORD})["secret"]
    assert secret not in str([*Ticket.objects.values(), *(row.get_decoded() for row in Session.objects.all())])
    assert ada.refusal("POST", f"{OWN}/confirm", {"code": totp(secret, 9)}) == (400, "invalid", "code")
    assert ada.get(f"{operator}/two-factor") == {"enabled": False, "recovery_codes_left": 0}
    ada.post(f"{OWN}/confirm", {"code": totp(secret)})
    assert ada.get(f"{operator}/two-factor") == {"enabled": True, "recovery_codes_left": 10}
    stored = [row.data.get("secret") or row.data["seed"] for row in Authenticator.objects.all()]
    assert [value[:5] for value in stored] == ["gAAAA"] * 2  # Fernet tokens


@pytest.mark.parametrize("way", ["password", "sso", "link"])
def test_every_way_in_asks_for_the_code(root, operator, factor, add_provider, way):
    add_provider()
    browser = Browser()
    if way == "sso":
        browser.go("/admin/login/sso/idp")
    elif way == "link":
        browser.choose(root.post(f"{operator}/password-link")["url"])
    else:
        browser.sign_in("/admin/login/")
    assert browser.operator() is None
    assert "Sign in to Retinue" in browser.go("/admin/two-factor/").text
    assert "code is wrong" in browser.submit(CODE_PAGE, code=totp(factor.secret, 9)).text
    assert browser.submit(CODE_PAGE, code=totp(factor.secret, 1)).url == "/admin/"
    assert browser.operator() == ADA


def test_djangos_own_login_view_is_no_way_round(factor):
    for page in (
        "/admin/",
        "/admin/login",
        "/admin/login/%0A",
        "/admin/logout/",
        "/admin/agents/agent/",
        "/admin//login/",
    ):
        browser = Browser()
        browser.sign_in(page, this_is_the_login_form="1")
        assert browser.operator() is None
    assert Browser().submit(CODE_PAGE, code=factor.codes[0]).url == "/admin/login/"


def test_a_code_works_once_in_any_process(factor):
    for code in (totp(factor.secret, 1), factor.codes[0]):
        assert signs_in_with(code)
        cache.clear()  # all that another process would not know
        assert not signs_in_with(f"{code[:3]} {code[3:]}")


def test_guessing_codes_is_throttled(factor):
    assert not any(signs_in_with("wrong") for _ in range(5))
    assert not signs_in_with(factor.codes[0])


@pytest.mark.parametrize("change", [{"password": NEW_PASSWORD}, {"active": False}])
def test_a_change_to_the_account_ends_the_wait_for_a_code(root, operator, factor, change):
    browser = Browser()
    browser.sign_in("/admin/login/")
    root.patch(operator, change)
    browser.submit(CODE_PAGE, code=factor.codes[0])
    assert browser.operator() is None


def test_its_owner_changes_it_with_a_code(ada, factor):
    fresh = ada.post(f"{OWN}/recovery-codes", {"code": factor.codes[0]})["recovery_codes"]
    assert ada.refusal("POST", f"{OWN}/turn-off", {"code": factor.codes[1]}) == (400, "invalid", "code")
    ada.post(f"{OWN}/turn-off", {"code": fresh[0]})
    assert Browser().sign_in("/admin/login/").url == "/admin/"


def test_only_another_administrator_clears_it(root, ada, operator, factor):
    assert ada.refusal("DELETE", f"{operator}/two-factor")[0] == 403
    root.patch(operator, {"administrator": True})
    assert ada.refusal("DELETE", f"{operator}/two-factor") == (409, "code_needed")
    root.call("DELETE", f"{operator}/two-factor")
    assert Browser().sign_in("/admin/login/").url == "/admin/"


def test_the_command_clears_it_only_when_asked(factor, monkeypatch):
    monkeypatch.setattr("config.management.commands.reset_link.prepare_database", lambda: None)
    call_command("reset_link", email=ADA)
    assert Browser().sign_in("/admin/login/").url == CODE_PAGE
    call_command("reset_link", email=ADA, clear_two_factor=True)
    assert Browser().sign_in("/admin/login/").url == "/admin/"
