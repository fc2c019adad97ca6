import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from agents.notifications import notify_owner
from agents.people.first_operator import first_operator_path
from agents.secrets import decrypt
from config.management.commands.serve import _greeting
from config.sign_in_settings import console_hosts
from tests.agents.sign_in.conftest import ADA, CONSOLE, PUBLIC, Browser


@pytest.fixture
def statuses(root):
    """Of the operators' pages and calls on a host."""
    paths = ["/admin/login/", "/admin/login/forgot-password", first_operator_path(), "/api/agents", "/api/me"]

    def ask(host, **meta):
        client = Client(HTTP_HOST=host, HTTP_AUTHORIZATION=f"Bearer {root.token}", **meta)
        return {client.get(path).status_code for path in paths}

    return ask


def test_the_console_is_never_under_the_base_domain(statuses):
    assert statuses("agents.example.test") == statuses("localhost") == {200}
    for host in ("support.chat.example.test", "chat.example.test", "SUPPORT.chat.example.test.:443"):
        assert statuses(host) == {404}


def test_a_separate_console_answers_only_on_its_host_and_on_this_machine(statuses, separate_console):
    separate_console()
    assert statuses("console.example.test") == statuses("127.0.0.1:8000") == {200}
    assert statuses("agents.example.test") == statuses("support.chat.example.test") == {404}
    assert statuses("localhost", REMOTE_ADDR="203.0.113.1") == {404}
    assert statuses("127.0.0.1:8000", HTTP_X_FORWARDED_FOR="203.0.113.1") == {404}


def test_only_the_consoles_host_leads_to_the_console(root, separate_console):
    separate_console()
    assert Client(HTTP_HOST="console.example.test").get("/").url == "/admin/"
    assert Client(HTTP_HOST="agents.example.test").get("/").status_code == 404


def test_chat_and_conversation_calls_stay_public(root, user, operator, separate_console):
    root.call("PUT", f"/api/agents/support/roles/{ADA}", {"roles": ["editor"]})
    conversation = root.stored_conversation("support")
    separate_console()
    client = Client(HTTP_HOST="agents.example.test", HTTP_AUTHORIZATION=f"Bearer {root.token}")
    for path in (f"/api/conversations/{conversation}/messages", "/v1/transparency?agent=support"):
        assert client.get(path).status_code == 200
    assert client.get("/api/conversations").json()["error"]["code"] == "not_found"
    member, staff = Browser(), Browser()
    assert "console.example.test" not in member.go("/chat/support/sign-in").text
    member.sign_in()
    assert member.go("/chat/support").status_code == 200
    staff.sign_in(f"{CONSOLE}/admin/login/")
    assert "consoleUrl" in staff.go(f"{CONSOLE}/chat/support").text


@pytest.mark.parametrize(
    ("console", "public"),
    [("console.example.test", PUBLIC), (CONSOLE, ""), (f"{PUBLIC}:8443", PUBLIC), ("http://console.test", PUBLIC)],
)
def test_a_console_address_that_cannot_work_stops_the_start(console, public):
    with pytest.raises(ImproperlyConfigured, match="RETINUE_CONSOLE_URL"):
        console_hosts(console, public)


def test_links_name_the_host_that_serves_them(root, separate_console, settings):
    root.agent("Sales")
    conversation = root.stored_conversation("support", *[(1, {"type": "message", "text": "Hi"})] * 2)
    separate_console()
    client = Client(HTTP_HOST="console.example.test", HTTP_AUTHORIZATION=f"Bearer {root.token}")
    for origin, path in ((CONSOLE, "/api/agents"), (PUBLIC, f"/api/conversations/{conversation}/messages")):
        assert client.get(path, {"limit": 1}).json()["next"].startswith(f"{origin}{path}?")
    settings.SENDS_EMAIL = True
    body = decrypt(notify_owner("support", "Look", page="/admin/inbox/").email.encrypted_content)
    assert f"{CONSOLE}/admin/inbox/" in body
    assert PUBLIC not in body


def test_the_first_operator_link_names_the_console(db, settings):
    settings.PUBLIC_URL, settings.CONSOLE_URL = PUBLIC, CONSOLE
    assert f"  {CONSOLE}/setup/" in "\n".join(_greeting("127.0.0.1", 8000))


def test_an_error_page_offers_the_console_only_where_there_is_one(root, separate_console):
    separate_console()
    hosts = ("console.example.test", "agents.example.test", "support.chat.example.test")
    assert ["Open the console" in Client(HTTP_HOST=host).get("/nothing").text for host in hosts] == [True, False, False]
