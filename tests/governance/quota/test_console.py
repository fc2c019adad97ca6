from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from agents.providers.actions import create_provider
from governance.quota.actions import quota_status, reset_quota, set_quota
from tests.support.console import Operator
from tests.support.fake_model import say
from tests.support.ledger import spend

OVERVIEW = "/admin/agents/agent/support/overview/"
PAGE = "/admin/agents/agent/support/config/token-quota/"


@pytest.fixture
def ada(db):
    ada = Operator("ada", administrator=True)
    create_provider({"name": "demo", "kind": "demo", "prices": {"main": {"input": 2, "output": 10}}}, actor=ada.actor)
    return ada


@pytest.fixture
def agent(ada):
    return ada.agent("Support")


def save(operator, **fields):
    return operator.post(PAGE, {"panel": "quota", "limit_tokens": 1000, "period_days": 30, **fields})


def shown(operator):
    """What the form holds when the page is opened."""
    return {field.name: field.value() or "" for field in operator.get(PAGE).context["form"]}


def test_the_bar_shows_only_with_a_quota_and_says_100_only_at_the_limit(ada, agent):
    assert "<progress" not in ada.text(OVERVIEW) + ada.text(PAGE)
    assert save(ada).status_code == 302
    spend("support", 999)
    for page in ada.text(OVERVIEW), ada.text(PAGE):
        assert 'value="999" max="1000"' in page
        assert "99% used" in page
        assert "Limit reached" not in page
    spend("support", 1)
    assert "Limit reached" in ada.text(OVERVIEW)


def test_the_start_is_typed_and_shown_in_the_deployments_zone(ada, agent, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    save(ada, starts_at="2024-03-01T09:00", period_days=3660, user_daily_tokens=50)
    status = quota_status(agent)
    assert (status.starts_at, status.user_daily_tokens) == (datetime(2024, 3, 1, tzinfo=UTC), 50)
    assert shown(ada)["starts_at"] == "2024-03-01T09:00"
    assert "1 Mar 2024, 09:00 JST" in ada.text(OVERVIEW)


def test_a_form_opened_before_a_reset_does_not_undo_it(ada, agent):
    save(ada, starts_at="2024-03-01T09:00")
    form = shown(ada)
    spend("support", 900)
    reset_quota(agent, actor=ada.actor)
    save(ada, **form | {"limit_tokens": 2000})
    assert (quota_status(agent).limit_tokens, quota_status(agent).used_tokens) == (2000, 0)


@pytest.mark.parametrize(
    ("field", "typed"),
    [("limit_tokens", "0"), ("limit_tokens", "9" * 30), ("period_days", "4000"), ("starts_at", "1999-01-01T00:00")],
)
def test_bad_input_is_marked_and_kept(ada, agent, field, typed):
    page = save(ada, **{field: typed}).text
    assert f'id="id_{field}_error"' in page
    assert f'value="{typed}"' in page
    assert quota_status(agent) is None


def test_the_periods_tokens_are_listed_with_their_cost(ada, agent):
    spend("support", 777_777)
    set_quota(agent, {"limit_tokens": 10**7, "period_days": 1}, actor=ada.actor)
    spend("support", 1_000_000, 50_000)
    spend("support", 234_000, 50_000)
    spend("support", 4321, purpose="embedding", model="<b>small</b>")
    page = ada.text(PAGE)
    for expected in "1,234,000", "100,000", "3.47", "4,321", "Not counted", "&lt;b&gt;small", "leaves out 1 call ":
        assert expected in page


def test_reset_with_no_quota_says_so(ada, agent):
    assert "has no quota" in ada.post(PAGE, {"panel": "quota", "reset": ""}).text


def test_others_neither_see_nor_change_it(ada, agent):
    save(ada)
    bob = Operator("bob")
    agent.grants.create(person=bob.person, role="transcript_reader")
    assert "<progress" not in bob.text(OVERVIEW)
    assert bob.get(PAGE).status_code == bob.post(PAGE, {"panel": "quota", "remove": ""}).status_code == 403
    assert quota_status(agent)


def test_set_reach_reset_and_remove_in_a_browser(page, server, api, model, sign_in):
    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    agent = api.agent(model)
    sign_in(page, server, api.operator(administrator=True))
    page.goto(f"{server.url}/admin/agents/agent/{agent}/config/token-quota/")
    page.get_by_label("Limit", exact=True).fill("100")
    press("Set quota")
    expect(page.get_by_text("0% used")).to_be_visible()

    model.script(say("Hi.", usage=(90, 30)))
    conversation = api.conversation(agent)
    assert [api.say(conversation, "Hi")["status"] for _ in range(2)] == ["completed", "blocked"]
    page.reload()
    press("Reset")
    expect(page.get_by_role("alertdialog")).to_contain_text("Usage records stay")
    press("Cancel")
    expect(page.get_by_text("120% used")).to_be_visible()
    press("Reset")
    press("Reset quota")
    expect(page.get_by_text("0% used", exact=True)).to_be_visible()

    press("Remove")
    expect(page.get_by_role("alertdialog")).to_contain_text("Usage records stay")
    press("Remove quota")
    expect(page.get_by_text("This agent has no quota")).to_be_visible()
    assert len(api.usage(agent)) == 1
