import pytest
from playwright.sync_api import expect

from agents.models import Deployment, Provider
from agents.process.loop import wait_for
from agents.providers import chatgpt
from agents.providers.actions import create_provider, set_default_models
from agents.providers.http import close_sessions
from agents.secrets import decrypt
from tests.support.api import unique
from tests.support.console import Operator
from tests.support.fake_model import fail
from tests.support.fake_vendors import FakeChatGpt
from tests.support.server import eventually

PROVIDERS, DEFAULTS = "/admin/agents/provider/", "/admin/agents/deployment/"
KEY = "the-secret-key-4711"
LOCAL = "http://127.0.0.1:9/v1"  # only stored, never called


@pytest.fixture
def manager(db):
    return Operator("manager", permissions=["manage_providers", "create_agents"])


@pytest.fixture
def provider(manager):
    data = {"name": "Local", "kind": "openai-compatible", "base_url": LOCAL, "api_key": KEY}
    return create_provider(data, actor=manager.actor)


@pytest.fixture
def vendor():
    fake = FakeChatGpt().start()
    yield fake
    fake.stop()


def stored_key():
    return decrypt(Provider.objects.get().encrypted_secret)


def test_a_key_is_stored_and_never_shown(manager):
    typed = {"preset": "anthropic", "name": "a/b", "base_url": LOCAL, "api_key": KEY}
    refused = manager.post(f"{PROVIDERS}add/", typed).text
    assert "no slash" in refused
    page = manager.post(f"{PROVIDERS}add/", typed | {"name": "Claude"}, follow=True).text
    assert "Key set" in page
    assert stored_key() == KEY
    for shown in (refused, page, *map(manager.text, (PROVIDERS, "/admin/setup/", "/admin/agents/change/"))):
        assert KEY not in shown
        assert Provider.objects.get().encrypted_secret not in shown


def test_a_key_is_kept_until_replaced_or_removed_and_never_follows_a_new_address(manager, provider):
    page = f"{PROVIDERS}{provider.pk}/change/"
    assert manager.post(page, {"base_url": LOCAL}).status_code == 302
    assert "Type the key again" in manager.post(page, {"base_url": f"{LOCAL}/other"}).text
    assert (Provider.objects.get().base_url, stored_key()) == (LOCAL, KEY)
    manager.post(page, {"base_url": f"{LOCAL}/other", "api_key": "another-key"})
    assert stored_key() == "another-key"
    assert "No key" in manager.post(page, {"base_url": f"{LOCAL}/other", "remove_key": "on"}, follow=True).text
    assert stored_key() == ""


def test_a_provider_in_use_stays_and_lists_only_agents_that_one_may_see(manager, provider):
    models = {"primary": {"provider": "Local", "model": "m"}}
    manager.agent("Support", models=models)
    Operator("hr", permissions=["create_agents"]).agent("Layoffs", models=models)
    set_default_models(models, actor=manager.actor)
    refused = manager.post(f"{PROVIDERS}{provider.pk}/delete/")
    assert refused.status_code == 409
    assert all(words in refused.text for words in ("Support", "Default model", "1 agent on which you have no role"))
    assert "layoffs" not in refused.text.lower()
    assert Provider.objects.exists()


def test_an_unused_provider_is_deleted_by_post_alone(manager, provider):
    assert manager.get(f"{PROVIDERS}{provider.pk}/delete/").status_code == 405
    manager.post(f"{PROVIDERS}{provider.pk}/delete/")
    assert not Provider.objects.exists()
    assert manager.get(f"{PROVIDERS}{provider.pk}/change/").status_code == 404


def test_every_page_needs_the_permission(provider):
    operator = Operator("plain", permissions=["create_agents"])
    own = [f"{provider.pk}/{page}/" for page in ("change", "delete", "models", "test", "sign-in", "sign-in/poll")]
    for path in (DEFAULTS, *(PROVIDERS + page for page in ("", "add/", *own))):
        assert (operator.get(path).status_code, operator.post(path).status_code) == (403, 403), path


def test_default_models_are_saved_and_never_overwritten_silently(manager, provider):
    def save(seen, **fields):
        return manager.post(DEFAULTS, {"seen": seen, **{f"primary.{name}": fields[name] for name in fields}})

    seen = manager.get(DEFAULTS).context["seen"]
    assert "Must be at least 512" in save(seen, provider="Local", model="a", context_length=5).text
    assert save(seen, provider="Local", model="a").status_code == 302
    stale = save(seen, provider="Local", model="b")
    assert "Someone else changed" in stale.text
    assert Deployment.load().default_models["primary"]["model"] == "a"
    save(stale.context["seen"])
    assert Deployment.load().default_models == {}


def test_chatgpt_signs_in_by_device_code(transactional_db, vendor, monkeypatch):
    monkeypatch.setattr(chatgpt, "AUTH_URL", vendor.origin)
    admin = Operator("admin", administrator=True)
    url = admin.send("/admin/setup/connect/", {"preset": "chatgpt", "base_url": vendor.base_url}).json()["url"]
    started = admin.send(f"{url}sign-in/").json()
    assert started["user_code"] == "ABCD-1234"
    assert admin.send(f"{url}sign-in/poll/", {"state": started["state"]}).json() == {"status": "pending"}
    assert "Not signed in" in admin.text(f"{url}change/")
    vendor.approved = True
    assert admin.send(f"{url}sign-in/poll/", {"state": started["state"]}).json() == {"status": "signed_in"}
    assert "Signed in" in admin.text(f"{url}change/")
    wait_for(close_sessions())


def add_provider(page, server, preset):
    page.goto(f"{server.url}{PROVIDERS}add/")
    page.get_by_role("radio", name=preset).check()
    page.get_by_label("Name", exact=True).fill(unique("Mine"))


def test_adding_listing_testing_and_deleting_in_a_browser(server, api, model, page, sign_in):
    sign_in(page, server, api.operator(permissions=["manage_providers"]))
    add_provider(page, server, "Compatible server")
    page.get_by_label("Address").fill(model.base_url)
    page.get_by_label("API key").fill(KEY)
    page.get_by_role("button", name="Add provider").click()
    page.get_by_role("button", name="List models").click()
    page.get_by_role("button", name="fake-small").click()
    model.script(fail(401, f"Bad key {KEY}"))
    page.get_by_role("button", name="Test the model").click()
    expect(page.get_by_text("answered HTTP 401: Bad key [secret]")).to_be_visible()
    page.get_by_role("button", name="Test the model").click()
    expect(page.get_by_text("“Hello there.”")).to_be_visible()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.get_by_role("button", name="Delete provider").click()
    expect(page.get_by_text("Deleted Mine")).to_be_visible()


def test_the_page_shows_the_device_code_and_polls_until_approval(server, api, page, sign_in):
    """The browser's calls are answered here, as a real server would ask OpenAI. The test above covers its side."""
    code = {"user_code": "ABCD-1234", "verification_url": f"{server.url}/device", "interval": 1, "state": "s"}
    polls = []

    def next_poll():
        return eventually(lambda: page.title() and polls)[0]  # a call to the page lets Playwright run its handlers

    page.route("**/sign-in/", lambda route: route.fulfill(json=code))
    page.route("**/sign-in/poll/", lambda route: polls.append(route))
    sign_in(page, server, api.operator(permissions=["manage_providers"]))
    add_provider(page, server, "ChatGPT subscription")
    page.get_by_role("button", name="Add provider").click()
    page.get_by_role("button", name="Sign in with ChatGPT").click()
    expect(page.get_by_text("ABCD-1234")).to_be_visible()
    assert next_poll().request.post_data_json == {"state": "s"}
    polls.pop().fulfill(json={"status": "pending"})
    with page.expect_navigation():
        next_poll().fulfill(json={"status": "signed_in"})
