import base64
import time
from urllib.parse import urljoin, urlsplit

import pytest
import requests
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.test import Client

from agents.errors import Unauthenticated
from agents.models import Agent, Member, Person
from agents.sign_in.members import current_member, member_in_session
from tests.support.api import PASSWORD
from tests.support.fake_identity import CLIENT_ID, CLIENT_SECRET, FakeIdentity
from tests.support.rest import Rest

PUBLIC = "https://agents.example.test"
CONSOLE = "https://console.example.test"
SUBDOMAIN = "https://support.chat.example.test"
ADA = "ada@example.com"
NEW_PASSWORD = "another long phrase 8"


class Browser:
    """Keeps cookies by host, and reaches Retinue as through a proxy that ends TLS and says nothing of it."""

    def __init__(self, address="203.0.113.1"):
        self.address, self._clients, self.visited = address, {}, []

    def client(self, url):
        host = urlsplit(url).netloc
        if host not in self._clients:
            self._clients[host] = Client(enforce_csrf_checks=True, HTTP_HOST=host, REMOTE_ADDR=self.address)
        return self._clients[host]

    def go(self, url, *, stop_at=None):
        """Follows redirects, up to the chat or the address that holds `stop_at`, which it gives instead."""
        url = urljoin(PUBLIC, url)
        while not (stop_at and stop_at in url):
            self.visited.append(url)
            if urlsplit(url).hostname == "127.0.0.1":
                response = requests.get(url, allow_redirects=False, timeout=30)
            else:
                assert urlsplit(url).hostname.endswith(".example.test")
                response = self.client(url).get(url.removeprefix("https:"))
            if response.status_code != 302:
                return response
            url = urljoin(url, response.headers["Location"])
            if urlsplit(url).path == "/chat/support":
                self.visited.append(url)
                return response
        return url

    def submit(self, url, **fields):
        url = urljoin(PUBLIC, url)
        client = self.client(url)
        token = client.cookies["csrftoken"] = "t" * 32
        headers = {"Origin": f"https://{urlsplit(url).netloc}"}
        return client.post(url.removeprefix("https:"), fields | {"csrfmiddlewaretoken": token}, headers=headers)

    def sign_in(self, url="/chat/support/sign-in", email=ADA, password=PASSWORD, **fields):
        return self.submit(url, username=email, password=password, **fields)

    def choose(self, link, password=NEW_PASSWORD):
        return self.submit(link, password=password, repeated=password)

    def session(self, origin=PUBLIC):
        cookie = self.client(origin).cookies.get("sessionid")
        return SessionStore(cookie.value if cookie else None)

    def member(self, agent_id="support", origin=PUBLIC):
        """The email of the member that a chat message would be from."""
        sign_in = member_in_session(self.session(origin), agent_id)
        try:
            user = sign_in and current_member(sign_in, Agent.objects.get(pk=agent_id).settings)
        except Unauthenticated:
            return None
        return user and Member.objects.get(pk=user.id).email

    def operator(self, origin=PUBLIC):
        person_id = self.session(origin).get(SESSION_KEY)
        return person_id and Person.objects.get(pk=person_id).email


@pytest.fixture
def root(db, settings):
    settings.PUBLIC_URL, settings.BASE_DOMAIN = PUBLIC, "chat.example.test"
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "agents.example.test", ".chat.example.test"]
    settings.CSRF_TRUSTED_ORIGINS = [PUBLIC]
    root = Rest.operator("root@example.com", administrator=True)
    root.agent("Support")
    return root


@pytest.fixture
def separate_console(settings):
    def separate():
        settings.CONSOLE_URL = CONSOLE
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "console.example.test"]

    return separate


@pytest.fixture
def user(root):
    """The API path of Ada as a user of `support`."""
    added = root.post("/api/agents/support/users", {"email": ADA, "password": PASSWORD})
    return f"/api/agents/support/users/{added['id']}"


@pytest.fixture
def operator(root):
    """The API path of Ada as an operator."""
    root.post("/api/operators", {"email": ADA, "password": PASSWORD})
    return f"/api/operators/{ADA}"


@pytest.fixture(scope="session")
def _identity():
    fake = FakeIdentity().start()
    yield fake
    fake.stop()


@pytest.fixture
def identity(_identity):
    _identity.reset()
    return _identity


@pytest.fixture
def add_provider(root, identity, monkeypatch):
    """Google has no address to set, so allauth's own are pointed at the fake."""
    google = "allauth.socialaccount.providers.google.views.GoogleOAuth2Adapter"
    monkeypatch.setattr(f"{google}.authorize_url", f"{identity.origin}/login/oauth/authorize")
    monkeypatch.setattr(f"{google}.access_token_url", f"{identity.origin}/google/token")
    monkeypatch.setattr(f"{google}.identity_url", f"{identity.origin}/userinfo")

    def add(kind="openid_connect", **fields):
        body = {"id": "idp", "kind": kind, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        body |= {"for_operators": True, "server_url": "" if kind == "google" else identity.origin}
        return root.post("/api/sso-providers", body | fields)

    return add


def totp(secret, steps_ahead=0):
    """An authenticator app, by another library than the one under test."""
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time() + 30 * steps_ahead).decode()
