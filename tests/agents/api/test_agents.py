import random
import re

import pytest

from agents.design import DEFAULT_DESIGN
from agents.handles import handle_from
from agents.models import AgentVersion, Usage
from sessions_app.models import Conversation, Event


@pytest.mark.parametrize(
    ("name", "id"),
    [
        ("Research Analyst", "research-analyst"),
        ("研究分析师", "yan-jiu-fen-xi-shi"),
        ("HR助手 2", "hr-zhu-shou-2"),
        ("Zoë’s  Café!", "zoes-cafe"),
        ("!!!", "agent"),
        ("Add", "add-2"),
        ("x" * 200, "x" * 63),
    ],
)
def test_the_id_comes_from_the_name_as_previewed(root, name, id):
    assert root.get(f"/api/agent-id?name={name}") == {"id": id}
    created = root.request("POST", "/api/agents", {"name": name})
    assert (created.status_code, created.json()["id"], created.json()["slug"]) == (201, id, id)


def test_any_name_gives_a_dns_label():
    dice = random.Random(1)
    for _ in range(300):
        name = "".join(chr(dice.randrange(1, dice.choice([128, 0x600, 0xD7FF]))) for _ in range(dice.randrange(90)))
        assert re.fullmatch(r"(?=.{1,63}$)[a-z0-9]+(-[a-z0-9]+)*", handle_from(name)), name


def test_only_a_name_is_needed(root, agent):
    shown = root.get(agent)
    assert (shown["enabled"], shown["version"], shown["owner"], shown["models"]) == (True, 1, root.email, {})
    assert (shown["design"], shown["min_replicas"], shown["max_replicas"]) == (DEFAULT_DESIGN, 1, 25)
    assert root.rows("/api/agents") == [shown]


def test_an_id_is_chosen_once(root, agent):
    assert root.agent("Support") == "/api/agents/support-2"
    assert root.agent("Support", id="desk") == "/api/agents/desk"
    assert root.refusal("POST", "/api/agents", {"name": "x", "id": "desk"}) == (409, "id_taken", "id")
    assert root.refusal("PATCH", agent, {"id": "other"}) == (400, "invalid", "id")
    assert root.patch(agent, {"name": "Renamed"})["id"] == "support"


def test_old_links_outlive_a_slug(root, agent):
    root.patch(agent, {"slug": "help"})
    root.patch(agent, {"slug": "care"})
    assert {root.get(f"/api/agents/{handle}")["slug"] for handle in ("support", "help", "care")} == {"care"}
    assert root.refusal("PATCH", root.agent("Other"), {"slug": "help"}) == (409, "slug_taken", "slug")
    assert root.patch(agent, {"slug": "help"})["version"] == 1


@pytest.mark.parametrize("field", ["instructions", "soul", "design", "confidentiality"])
def test_a_document_holds_20000_characters(root, agent, field):
    text = (DEFAULT_DESIGN + "研😀" * 10_000)[:20_000]
    assert root.patch(agent, {field: text})[field] == text
    assert root.refusal("PATCH", agent, {field: text + "x"}) == (400, "invalid", field)
    assert root.get(agent)[field] == text


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"colour": "red"}, "colour"),
        ({"guardrails": {"colour": "red"}}, "guardrails.colour"),
        ({"name": " \n"}, "name"),
        ({"slug": "Not A Slug"}, "slug"),
        ({"avatar_url": "javascript:alert(1)"}, "avatar_url"),
        ({"owner": "nobody@example.com"}, "owner"),
        ({"soul": "a\0b"}, "soul"),
        ({"design": "---\n[unclosed\n---\n"}, "design"),
        ({"min_replicas": 30}, "min_replicas"),
        ({"version": "1"}, "version"),
        ({"models": {"primary": {"provider": "absent", "model": "m"}}}, "models.primary.provider"),
        ([], "body"),
    ],
)
def test_bad_input_names_its_field_and_changes_nothing(root, agent, changes, field):
    before = root.get(agent)
    assert root.refusal("PATCH", agent, changes) == (400, "invalid", field)
    assert root.get(agent) == before


def test_patch_merges_objects_and_replaces_lists(root):
    agent = root.agent(guardrails={"stay_on_topic": False, "rules": ["a", "b"]})
    guardrails = root.patch(agent, {"guardrails": {"rules": ["c"]}})["guardrails"]
    assert (guardrails["stay_on_topic"], guardrails["rules"]) == (False, ["c"])


def test_an_answer_can_be_sent_back_whole(root, agent):
    shown = root.get(agent)
    assert root.patch(agent, shown) == shown
    assert root.patch(agent, {**shown, "soul": "Kind"})["version"] == 2


def test_stop_start_and_scale_publish_nothing(root, agent):
    assert root.post(f"{agent}/stop")["enabled"] is False
    assert root.patch(agent, {"description": "Edited while stopped"})["enabled"] is False
    assert root.post(f"{agent}/start")["enabled"] is True
    scaled = root.post(f"{agent}/scale", {"max_replicas": 3})
    assert (scaled["min_replicas"], scaled["max_replicas"], scaled["version"]) == (1, 3, 1)
    assert root.refusal("POST", f"{agent}/scale", {"min_replicas": 4}) == (400, "invalid", "min_replicas")
    assert root.refusal("POST", f"{agent}/scale", {"soul": "x"}) == (400, "invalid", "soul")


def test_only_a_stopped_agent_with_no_reference_is_deleted(root, agent):
    token = root.post("/api/tokens", {"name": "Website", "chat_agents": ["support"]})
    assert root.refusal("DELETE", agent) == (409, "agent_enabled")
    root.post(f"{agent}/stop")
    error = root.request("DELETE", agent).json()["error"]
    assert error["code"] == "agent_referenced"
    assert error["references"] == root.rows(f"{agent}/references") == [{"kind": "token", "name": "Website"}]
    root.call("DELETE", f"/api/tokens/{token['id']}")
    assert root.request("DELETE", agent).status_code == 204
    assert root.refusal("GET", agent) == (404, "agent_not_found")


def test_deleting_takes_the_agents_records_and_leaves_a_tombstone(root, agent):
    root.agent("Other")
    for id in ("support", "other"):
        root.stored_conversation(id, (1, {"type": "message", "text": "Hello"}))
        Usage.objects.create(agent_id=id, input_tokens=1, output_tokens=1)
    root.patch(agent, {"slug": "help", "enabled": False})
    root.call("DELETE", agent)
    for model in (Conversation, Usage, AgentVersion):
        assert list(model.objects.values_list("agent_id", flat=True)) == ["other"]
    assert Event.objects.count() == 1
    assert root.agent("Support") == "/api/agents/support-2"
    assert root.refusal("POST", "/api/agents", {"name": "x", "id": "help"}) == (409, "id_taken", "id")


def test_usage_is_listed_newest_first(root, agent):
    for tokens in range(5):
        Usage.objects.create(agent_id="support", purpose="chat", input_tokens=tokens, output_tokens=1)
    assert root.column(f"{agent}/usage?limit=2", "input_tokens") == [4, 3, 2, 1, 0]
