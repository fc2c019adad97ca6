from agents.models import Change, Provider
from agents.secrets import decrypt
from tests.support.api import unique
from tests.support.fake_model import fail, say

KEY = "sk-only-the-provider-sees-this"
LOCAL = {"name": "My server", "kind": "openai-compatible", "base_url": "http://127.0.0.1:9/v1", "api_key": KEY}
PATH = "/api/providers/My%20server"


def test_a_key_is_write_only_and_encrypted(root):
    answers = [root.post("/api/providers", LOCAL), root.patch(PATH, {"api_key": KEY + "-2"}), root.get(PATH)]
    assert all(answer["has_api_key"] for answer in answers)
    everything = [answers, root.get("/api/providers"), list(Provider.objects.values()), list(Change.objects.values())]
    assert KEY not in str(everything)
    assert decrypt(Provider.objects.get().encrypted_secret) == KEY + "-2"
    assert root.get("/api/changes")["results"][0]["detail"]["changed"] == ["api_key"]


def test_a_stored_key_cannot_be_pointed_at_a_new_address(root):
    root.post("/api/providers", LOCAL)
    assert root.refusal("PATCH", PATH, {"base_url": "http://127.0.0.1:10/v1"}) == (400, "invalid", "api_key")


def test_a_provider_in_use_stays(root):
    root.post("/api/providers", LOCAL)
    defaults = root.patch("/api/default-models", {"light": {"provider": "My server", "model": "small"}})
    assert root.get("/api/default-models") == defaults
    assert defaults["light"]["model"] == "small"
    assert root.refusal("DELETE", PATH) == (409, "provider_referenced")
    assert root.patch("/api/default-models", {"light": None}) == {}
    assert root.request("DELETE", PATH).status_code == 204
    assert root.refusal("GET", PATH) == (404, "provider_not_found")


def test_kinds_declare_their_options(root):
    kinds = {kind["name"]: kind for kind in root.rows("/api/provider-kinds")}
    assert set(kinds) == {"openai-compatible", "openai-responses", "anthropic", "google", "chatgpt", "demo"}
    assert "reasoning_summary" in [option["name"] for option in kinds["openai-responses"]["options"]]


def test_only_a_subscription_signs_in(root):
    root.post("/api/providers", LOCAL)
    assert root.refusal("POST", f"{PATH}/sign-in") == (400, "invalid")
    assert root.refusal("POST", f"{PATH}/sign-in/poll", {"state": "x"}) == (400, "invalid")


def test_a_providers_models_are_listed_and_tested(api, model):
    name = api.post("/api/providers", {**LOCAL, "name": unique("fake"), "base_url": model.base_url})["name"]
    path = f"/api/providers/{name}"
    assert {"id": "fake-large", "context_length": 128_000} in api.get(f"{path}/models")["results"]
    model.script(say("Hello."), fail(401, f"Bad key {KEY}"))
    assert api.post(f"{path}/test", {"model": "fake-large"})["text"] == "Hello."
    refused = api.request("POST", f"{path}/test", {"model": "fake-large"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (424, "provider_error")
    assert KEY not in refused.text
