from itertools import product
from threading import Event

import pytest

from tests.support.api import frames, words
from tests.support.console import Operator
from tests.support.fake_model import say
from tests.support.rest import Rest

SETTINGS, PAGE = "/api/transparency", "/admin/governance/transparencysettings/"


@pytest.fixture
def root(db):
    return Rest.operator("root@example.com", administrator=True)


def served(agent=None):
    return Rest().get("/v1/transparency" + (f"?agent={agent}" if agent else ""))


def test_each_level_adds_its_facts_with_or_without_a_name_and_a_contact(root):
    for organization, contact in product(["", "Acme Inc."], ["", "https://acme.test/help"]):
        texts = {}
        for level in ("none", "basic", "enhanced", "full"):
            root.patch(SETTINGS, {"default_level": level, "organization": organization, "contact": contact})
            texts[level] = served()["text"]
        facts = ["an AI", "can be wrong", "logged", "reach a person", "operated by", "can review"]
        assert [sum(fact in text for fact in facts) for text in texts.values()] == [0, 2, 4, 6]
        named = organization or "the organization that offers this service."
        assert f"operated by {named} This" in texts["full"]
        assert texts["enhanced"].endswith(f": {contact}" if contact else f"contact {named}")


def test_a_new_agent_starts_with_the_default_and_only_null_follows_it(root):
    root.agent("Early")
    root.agent("Follower", transparency={"level": None})
    root.patch(SETTINGS, {"default_level": "full"})
    assert root.get(root.agent("Late", transparency={"enabled": True}))["transparency"]["level"] == "full"
    root.patch(SETTINGS, {"default_level": "enhanced"})
    levels = [served(agent)["level"] for agent in ("early", "follower", "late", None)]
    assert levels == ["basic", "enhanced", "full", "enhanced"]


def test_any_site_reads_the_newest_versions_disclosure(root):
    root.patch(root.agent("Support"), {"slug": "help", "transparency": {"enabled": False}})
    assert served("help") == served("support") == {"enabled": False, "level": "basic", "text": ""}
    for agent, status in [("help", 200), ("nobody", 404), ("%00", 400)]:
        response = Rest("stale").request("GET", f"/v1/transparency?agent={agent}")
        assert (response.status_code, response["Access-Control-Allow-Origin"]) == (status, "*")


def test_only_administrators_change_the_settings_and_their_edits_merge(root):
    other = Operator("ada")
    assert other.get(PAGE).status_code == other.post(PAGE).status_code == 403
    assert Rest.operator("bob@example.com").refusal("PATCH", SETTINGS, {})[0] == 403
    assert root.refusal("PATCH", SETTINGS, {"default_level": "loud"}) == (400, "invalid", "default_level")
    admin = Operator("admin", administrator=True)
    root.patch(SETTINGS, {"default_level": "full"})
    form = {"default_level": "basic", "initial-default_level": "basic", "organization": "<b>Acme</b>"}
    assert "at most 300" in admin.post(PAGE, form | {"contact": "x" * 301}).text
    assert "operated by &lt;b&gt;Acme" in admin.post(PAGE, form, follow=True).text
    assert root.get(SETTINGS) == {"default_level": "full", "organization": "<b>Acme</b>", "contact": ""}
    assert root.column("/api/changes", "action").count("transparency.updated") == 2


def test_an_integrator_logs_each_state_once_and_the_model_never_reads_it(api, model):
    agent = api.agent(model)
    site = api.chat_token(agent)
    started = site.post(f"/api/agents/{agent}/conversations", {"end_user_id": "u"})
    path, text = f"/api/conversations/{started['id']}", started["disclosure"]["text"]
    assert started["disclosure"] == api.get(f"/v1/transparency?agent={agent}")
    assert site.request("POST", f"{path}/disclosure", {"state": "presented", "text": "Other"}).status_code == 409
    for state in ("presented", "confirmed", "confirmed", "presented"):
        assert site.post(f"{path}/disclosure", {"state": state, "text": text})["type"] == f"disclosure.{state}"
    logged = [(event["type"], event["turn"], event["level"], event["text"]) for event in site.events(started["id"])]
    assert logged == [("disclosure.presented", 0, "basic", text), ("disclosure.confirmed", 0, "basic", text)]
    assert words(site.stream(started["id"], "First")) == "Hello there."
    site.say(started["id"], "Second")
    assert site.get(path)["title"] == "First"
    said = ["First", "Hello there.", "Second"]
    assert [text for _, text in site.transcript(started["id"])] == [*said, "Hello there."]
    assert [message["content"] for message in model.requests[-1]["messages"][1:]] == said


def test_a_disclosure_in_the_middle_of_a_turn_reaches_followers_and_cancel_still_works(api, model):
    model.script(say("Half", Event()))
    conversation = api.conversation(api.agent(model))
    reply, follower = frames(api.open_stream(conversation, "Go")), frames(api.follow(conversation))
    assert next(reply)["text"] == "Half"
    api.post(f"/api/conversations/{conversation}/disclosure", {"state": "confirmed"})
    assert next(event for event in follower if event["type"] == "disclosure.confirmed")["seq"] == 3
    api.post(f"/api/conversations/{conversation}/cancel")
    assert [(event["type"], event["status"], event["seq"]) for event in reply] == [("done", "cancelled", 4)]


def test_nothing_is_logged_where_there_is_nothing_to_show(api, model):
    conversation = api.conversation(api.agent(model, transparency={"level": "none"}))
    refused = api.request("POST", f"/api/conversations/{conversation}/disclosure", {"state": "presented"})
    assert (refused.json()["error"]["code"], api.events(conversation)) == ("no_disclosure", [])


def test_new_settings_act_at_once_but_what_was_presented_is_what_is_confirmed(deployment, model):
    api = deployment.serve().api
    agent = api.agent(model, transparency={"level": "full"})
    path = f"/api/conversations/{api.conversation(agent)}/disclosure"
    presented = api.post(path, {"state": "presented"})
    api.patch(SETTINGS, {"organization": "Acme"})
    assert "Acme" in api.post(f"/api/agents/{agent}/conversations", {"end_user_id": "u"})["disclosure"]["text"]
    assert api.post(path, {"state": "confirmed"})["text"] == presented["text"]
