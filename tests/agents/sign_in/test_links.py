import re

import pytest
from django.core import mail
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from agents.mail import _attempt
from agents.models import Change, OutgoingMail, Ticket
from tests.agents.sign_in.conftest import ADA, CONSOLE, NEW_PASSWORD, PUBLIC, Browser
from tests.support.api import PASSWORD
from tests.support.console import Operator


@pytest.fixture(params=["user", "operator"])
def account(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def inbox(settings):
    settings.SENDS_EMAIL = True

    def read():
        for waiting in OutgoingMail.objects.filter(sent_at=None):
            _attempt(waiting)
        return [(message.to[0], re.search(r"http\S+", message.body)[0]) for message in mail.outbox]

    return read


def is_dead(url):
    browser = Browser()
    statuses = browser.go(url).status_code, browser.choose(url, "a third long phrase").status_code
    return statuses == (404, 404) and not (browser.member() or browser.operator())


def test_an_invitation_is_mailed_works_once_and_is_not_kept(root, inbox):
    for people, signed_in in (("/api/agents/support/users", Browser.member), ("/api/operators", Browser.operator)):
        root.post(people, {"email": ADA})
        link, browser = root.post(f"{people}/{ADA}/password-link"), Browser()
        assert (link["purpose"], link["emailed"], inbox()[-1]) == ("invitation", True, (ADA, link["url"]))
        assert "once, for 1 week" in mail.outbox[-1].body
        stored = str([[*model.objects.values()] for model in (Ticket, Change, OutgoingMail)])
        assert link["url"].rpartition("/")[2] not in stored
        assert not OutgoingMail.objects.exclude(encrypted_content="").exists()
        assert "Welcome to" in browser.go(link["url"]).text
        assert "too short" in browser.choose(link["url"], "short").text
        assert browser.choose(link["url"]).status_code == 302
        assert signed_in(browser) == ADA
        assert is_dead(link["url"])


def test_a_link_dies_with_time_a_newer_link_or_a_change_to_the_account(root, account):
    def new():
        link = root.post(f"{account}/password-link")
        assert (link["purpose"], link["emailed"], Browser().go(link["url"]).status_code) == ("reset", False, 200)
        return link["url"]

    older, url = new(), new()
    assert is_dead(older)
    Ticket.objects.update(expires_at=timezone.now())
    assert is_dead(url)
    for change in ({"password": NEW_PASSWORD}, {"enabled" if "/users/" in account else "active": False}):
        url = new()
        root.patch(account, change)
        assert is_dead(url)
    assert root.refusal("POST", f"{account}/password-link") == (409, "account_disabled")


def test_a_members_link_opens_no_other_account_with_that_email(root, user, operator):
    root.post(f"{root.agent('Sales')}/users", {"email": ADA, "password": PASSWORD})
    url, earlier = root.post(f"{user}/password-link")["url"], Browser()
    earlier.sign_in()
    assert is_dead(url.replace("/chat/support/", "/chat/sales/"))
    assert is_dead(url.replace("/chat/support/", "/admin/login/"))
    Browser().choose(url)
    assert earlier.member() is None
    for page in ("/chat/sales/sign-in", "/admin/login/"):
        assert "password is wrong" in Browser().sign_in(page, password=NEW_PASSWORD).text


def test_a_link_needs_the_power_to_set_that_password(root, user, operator):
    editor = root.colleague("editor@example.com", "/api/agents/support", "editor")
    for account in (user, operator, "/api/operators/editor@example.com"):
        assert editor.refusal("POST", f"{account}/password-link")[0] == 403
    reader = root.colleague("reader@example.com", "/api/agents/support", "editor", "transcript_reader")
    assert reader.post(f"{user}/password-link")["url"].startswith(f"{PUBLIC}/chat/support/")


@pytest.mark.parametrize("page", ["/chat/support/forgot-password", "/admin/login/forgot-password"])
def test_the_forgot_password_form_tells_nothing_and_is_throttled(root, user, operator, inbox, page):
    root.post("/api/agents/support/users", {"email": "sso@example.com"})
    root.post("/api/operators", {"email": "sso@example.com"})
    browser = Browser()
    for status in (200, 200, 200, 429):
        answers = [browser.submit(page, email=email) for email in (ADA, "who@example.com", "sso@example.com")]
        assert {answer.status_code for answer in answers} == {status}
        assert len({re.sub(r'value="[^"]*"', "", answer.text) for answer in answers}) == 1
    assert [recipient for recipient, _ in inbox()] == [ADA] * 3
    assert browser.choose(inbox()[0][1]).status_code == 302
    assert is_dead(inbox()[1][1])
    assert [browser.submit(page, email=f"{n}@example.com").status_code for n in range(12)] == [200] * 11 + [429]


def test_without_email_the_form_says_whom_to_ask(root):
    assert "Ask whoever runs Support" in Browser().go("/chat/support/forgot-password").text


@pytest.mark.parametrize(("public", "origin"), [(PUBLIC, PUBLIC), ("", "http://127.0.0.1:80")])
def test_a_forged_host_does_not_reach_a_link(user, inbox, settings, public, origin):
    settings.PUBLIC_URL = public
    for host in ("localhost:666", "support.chat.example.test:666"):
        Client(HTTP_HOST=host).post("/chat/support/forgot-password", {"email": ADA})
    assert [url.partition("/chat/")[0] for _, url in inbox()] == [origin, origin]


def test_the_console_shows_links_to_copy(user, operator):
    admin, plain = Operator("admin", administrator=True), Operator("plain")
    for action in (
        f"/admin/users/support/{user.rpartition('/')[2]}/link/",
        f"/admin/sign-in/operators/{plain.person.pk}/link/",
    ):
        assert plain.post(action).status_code in (403, 404)
        url = re.search(r'id="link">([^<]+)', admin.post(action).text)[1]
        assert Browser().choose(url).status_code == 302


def test_the_command_lets_a_locked_out_operator_in(operator, separate_console, capsys, monkeypatch):
    monkeypatch.setattr("config.management.commands.reset_link.prepare_database", lambda: None)
    separate_console()
    call_command("reset_link")
    browser = Browser()
    browser.choose(capsys.readouterr().out.splitlines()[-1])
    assert browser.operator(CONSOLE) == "root@example.com"
    with pytest.raises(CommandError, match="No active operator"):
        call_command("reset_link", email="who@example.com")
