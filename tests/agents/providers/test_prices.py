import pytest

from agents.models import Deployment, Provider
from agents.providers.messages import Tokens
from agents.providers.prices import Price
from agents.templatetags.costs import cost
from tests.support.console import Operator
from tests.support.fake_model import say
from tests.support.ledger import spend
from tests.support.rest import Rest

PATH = "/api/providers/acme"
PRICES = {"gpt-4.1": {"input": 2, "output": 8, "cached_input": 0.5}, "org/small": {"input": 0, "output": 0}}


@pytest.fixture
def root(db):
    root = Rest.operator("root@example.com", administrator=True)
    provider = {"name": "acme", "kind": "openai-compatible", "base_url": "http://127.0.0.1:9", "api_key": "key"}
    assert root.post("/api/providers", provider | {"prices": PRICES})["prices"] == PRICES
    return root


def test_a_patch_keeps_the_key_and_what_it_does_not_name(root):
    revision = Deployment.load().revision
    assert root.patch(PATH, {"prices": PRICES})["prices"] == root.patch(PATH, {})["prices"] == PRICES
    assert Deployment.load().revision == revision
    changed = root.patch(PATH, {"prices": {"gpt-4.1": {"input": 3, "cached_input": None}, "org/small": None}})
    assert changed["prices"] == {"gpt-4.1": {"input": 3, "output": 8}}
    assert changed["has_api_key"]
    assert Deployment.load().revision == revision + 1
    assert root.patch(PATH, {"api_key": "another"})["prices"] == changed["prices"]


@pytest.mark.parametrize(
    "prices",
    [
        None,
        [],
        {"a": 1},
        {"a": {"input": 1}},
        {"gpt-4.1": {"input": -1}},
        {"gpt-4.1": {"in": 1}},
        {"": PRICES["gpt-4.1"]},
    ],
)
def test_a_bad_price_is_refused(root, prices):
    status, _, field = root.refusal("PATCH", PATH, {"prices": prices})
    assert (status, field.partition(".")[0]) == (400, "prices")
    assert root.get(PATH)["prices"] == PRICES


def test_cached_input_has_its_own_price_if_given():
    tokens = Tokens(1_000_000, 100_000, cached=400_000)
    assert [Price(2, 8, cached).of(tokens) for cached in (None, 0.5, 0)] == pytest.approx([2.8, 2.2, 2.0])


def test_a_small_cost_is_not_shown_as_nothing():
    shown = {None: "—", 0.0: "0.00", 0.5: "0.50", 0.0000123456: "0.0000123", 0.12345: "0.123", 1234.567: "1,234.57"}
    assert {amount: cost(amount) for amount in shown} == shown


def test_a_new_price_applies_to_a_running_conversation_and_not_to_past_calls(api, model):
    agent = api.agent(model)
    provider = api.get(f"/api/agents/{agent}")["models"]["primary"]["provider"]
    conversation = api.conversation(agent)
    for price in None, {"input": 2, "output": 10}, {"input": 4}:
        api.patch(f"/api/providers/{provider}", {"prices": {"main": price}})
        model.script(say("Hi.", usage=(1000, 100)))
        api.say(conversation, "Hi")
    assert [row["cost"] for row in api.usage(agent)] == [None, 0.003, 0.005]


def test_prices_are_set_and_removed_on_the_providers_page(root):
    ada, page = Operator("ada", administrator=True), f"/admin/agents/provider/{Provider.objects.get().pk}/change/"
    assert 'value="0.5"' in ada.text(page, price="gpt-4.1")
    form = {"set_price": "", "price-model": "gpt-4.1", "price-input": "1.25", "price-output": "5"}
    assert 'id="id_price-input_error"' in ada.post(page, form | {"price-input": "1e9"}).text
    assert Operator("bob").post(page, form).status_code == 403
    assert root.get(PATH)["prices"] == PRICES
    assert ada.post(page, form).status_code == ada.post(page, {"remove_price": "org/small"}).status_code == 302
    provider = root.get(PATH)
    assert provider["prices"] == {"gpt-4.1": {"input": 1.25, "output": 5}}
    assert (provider["base_url"], provider["has_api_key"]) == ("http://127.0.0.1:9", True)


def test_the_overview_and_a_conversation_show_cost_where_there_is_one(root):
    root.post("/api/providers", {"name": "demo", "kind": "demo", "prices": {"main": {"input": 3, "output": 0}}})
    root.agent("Support")
    ada, conversation = Operator("ada", administrator=True), root.stored_conversation("support")

    def pages():
        calls = ada.text(f"/admin/sessions_app/conversation/{conversation}/change/", tab="calls")
        return calls, ada.text("/admin/agents/agent/support/overview/")

    spend("support", 10, model="unpriced", conversation_id=conversation)
    assert not any("Cost" in page for page in pages())
    spend("support", 41, conversation_id=conversation)
    assert [page.count("0.000123") for page in pages()] == [2, 1]
