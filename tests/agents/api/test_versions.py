from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.support.api import unique

CONFLICT = (409, "edit_conflict")


def test_only_a_change_of_behaviour_publishes(root, agent):
    assert root.patch(agent, {"instructions": "One\nTwo"})["version"] == 2
    for changes in ({}, {"instructions": "One\r\nTwo"}, {"name": "Desk"}, {"description": "x"}, {"tools": {}}):
        assert root.patch(agent, changes)["version"] == 2
    assert root.patch(agent, {"guardrails": {"rules": ["No refunds"]}})["version"] == 3
    newest, middle, _ = root.rows(f"{agent}/versions?limit=2")
    assert (newest["version"], newest["changed"]) == (3, ["guardrails.rules"])
    assert (middle["author"], middle["via"], middle["guardrails"]["rules"]) == (root.email, "api", [])
    assert root.get(f"{agent}/versions/2") == middle


def test_an_old_version_can_be_read_compared_and_restored(root):
    agent = root.agent(soul="Calm")
    root.patch(agent, {"soul": "Loud", "name": "Desk", "tools": {"allowed": ["*"]}})
    old = root.get(f"{agent}?version=1")
    assert (old["version"], old["soul"], old["name"]) == (1, "Calm", "Desk")
    assert root.get(f"{agent}/versions/1/compare/2")["differences"] == [
        {"path": "soul", "before": "Calm", "after": "Loud"},
        {"path": "tools.allowed", "before": [], "after": ["*"]},
    ]
    restored = root.post(f"{agent}/versions/1/restore")
    assert (restored["version"], restored["soul"], restored["name"]) == (3, "Calm", "Desk")
    assert root.column(f"{agent}/versions", "restored_from") == [1, None, None]
    assert root.post(f"{agent}/versions/1/restore")["version"] == 3


@pytest.mark.parametrize("tail", ["?version=0", "?version=2", "/versions/2", f"/versions/1/compare/{10**30}"])
def test_an_absent_version_is_not_found(root, agent, tail):
    assert root.refusal("GET", agent + tail) == (404, "version_not_found")


def test_a_version_whose_provider_is_gone_is_not_restored(root):
    root.post("/api/providers", {"name": "old", "kind": "demo"})
    agent = root.agent(models={"primary": {"provider": "old", "model": "demo"}})
    root.patch(agent, {"models": {"primary": None}})
    root.call("DELETE", "/api/providers/old")
    assert root.refusal("POST", f"{agent}/versions/1/restore") == (400, "invalid", "models.primary.provider")


def test_an_edit_of_an_old_version_is_refused(root, agent):
    root.patch(agent, {"version": 1, "soul": "First"})
    assert root.refusal("PATCH", agent, {"version": 1, "soul": "Second"}) == CONFLICT
    assert root.get(agent)["soul"] == "First"


def test_a_stale_answer_sent_back_does_not_restart_a_stopped_agent(root, agent):
    read = root.get(agent)
    root.post(f"{agent}/stop")
    assert root.refusal("PATCH", agent, {**read, "soul": "Kind"}) == CONFLICT
    assert root.get(agent)["enabled"] is False


def test_times_cut_to_milliseconds_are_no_conflict(root, agent):
    read = root.get(agent)
    assert root.patch(agent, {**read, "updated_at": read["updated_at"][:23].rstrip("Z") + "Z", "soul": "x"})["soul"]


@pytest.mark.parametrize(
    ("method", "tail"),
    [("PATCH", ""), ("DELETE", ""), *[("POST", tail) for tail in ("/start", "/stop", "/scale", "/versions/1/restore")]],
)
def test_every_write_honours_if_match(root, agent, method, tail):
    stale = root.request("GET", agent)["ETag"]
    fresh = root.request("POST", f"{agent}/stop")["ETag"]
    for tag in (stale, "nonsense"):
        assert root.refusal(method, agent + tail, {}, headers={"If-Match": tag}) == CONFLICT
    root.call(method, agent + tail, {}, headers={"If-Match": f"{stale}, W/{fresh}"})


def at_once(api, path, edits):
    barrier = Barrier(len(edits))

    def send(edit):
        barrier.wait()
        return api.request("PATCH", path, *edit)

    with ThreadPoolExecutor(len(edits)) as threads:
        return list(threads.map(send, edits))


@pytest.mark.parametrize("guard", ["version", "If-Match"])
def test_of_two_simultaneous_edits_one_wins_and_the_other_is_told(api, guard):
    path = f"/api/agents/{api.post('/api/agents', {'name': unique('Race')})['id']}"
    for round in range(5):
        read = api.request("GET", path)
        body, headers = (
            ({"version": read.json()["version"]}, {}) if guard == "version" else ({}, {guard: read.headers["ETag"]})
        )
        answers = at_once(api, path, [({**body, "soul": f"{who} {round}"}, headers) for who in "ab"])
        won, lost = sorted(answers, key=lambda answer: answer.status_code)
        assert (won.status_code, lost.status_code) == (200, 409)
        assert api.get(path) == won.json()


def test_simultaneous_edits_of_different_fields_are_all_kept(api):
    path = f"/api/agents/{api.post('/api/agents', {'name': unique('Race')})['id']}"
    fields = ["soul", "instructions", "role", "confidentiality"]
    at_once(api, path, [({field: "new"},) for field in fields])
    agent = api.get(path)
    assert (agent["version"], {agent[field] for field in fields}) == (5, {"new"})


def test_a_version_holds_no_setting_that_acts_at_once(root, agent):
    root.patch(agent, {"website": {"access": "anyone"}})
    [version] = root.get(f"{agent}/versions")["results"]
    assert "website" not in version
    assert root.get(f"{agent}?version=1")["website"]["access"] == "anyone"
