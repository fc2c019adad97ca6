import pytest

from agents.models import Person
from agents.people.access import Actor
from agents.process.loop import wait_for
from agents.providers import actions, chatgpt
from agents.providers.http import close_sessions
from agents.providers.messages import Message, ProviderError, Request
from agents.providers.profiles import ModelChoice, resolve_model
from tests.support.fake_vendors import FAKES

KEY = "the-secret-key-4711"
MODEL_NAMES = {"anthropic": "claude-sonnet-5-5", "google": "gemini-3-pro-preview"}


class Connected:
    """A provider, and the fake server that it points at."""

    def __init__(self, kind, server, actor):
        self.kind, self.server, self.actor = kind, server, actor
        self.words = []
        data = {"name": "vendor", "kind": kind, "base_url": server.base_url}
        self.provider = actions.create_provider(data | ({} if kind == "chatgpt" else {"api_key": KEY}), actor=actor)
        if kind == "chatgpt":
            self.sign_in()

    def sign_in(self):
        self.server.approved = True
        state = actions.start_sign_in(self.provider, actor=self.actor)["state"]
        actions.poll_sign_in(self.provider, {"state": state}, actor=self.actor)
        self.provider.refresh_from_db()

    def call(self, *messages, model=None, options=None, **request):
        name = model or MODEL_NAMES.get(self.kind, "gpt-5.2")
        resolved = resolve_model(ModelChoice("vendor", name, options=options or {}))
        self.words = []
        request = Request("Be brief.", list(messages) or [Message("user", "Hi")], **request)
        return resolved.client.complete(resolved, request, self.words.append)

    def ask(self, *replies, history=(), **request):
        self.server.script(*replies)
        return wait_for(self.call(*history, **request))

    def failure(self, *replies, **request):
        with pytest.raises(ProviderError) as caught:
            self.ask(*replies, **request)
        return caught.value


@pytest.fixture
def manager(transactional_db):
    return Actor.of(Person.objects.create(email="admin@example.com", is_staff=True, is_superuser=True), "api")


@pytest.fixture(scope="package")
def vendor_servers():
    servers = {kind: fake().start() for kind, fake in FAKES.items()}
    yield servers
    wait_for(close_sessions())
    for server in servers.values():
        server.stop()


@pytest.fixture
def connect(vendor_servers, manager, monkeypatch):
    def connect(kind):
        vendor_servers[kind].reset()
        return Connected(kind, vendor_servers[kind], manager)

    monkeypatch.setattr(chatgpt, "AUTH_URL", vendor_servers["chatgpt"].origin)
    return connect
