import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from channels_app.automations.filters import Filters, find_mismatch
from tests.channels_app.automations.hooks import release
from tests.support.fake_model import say


def test_all_the_events_of_one_release_post_once(hook, model, slack):
    model.script(say("**Widgets 1.4** is out. <!channel>"))
    assert hook.request({"zen": "Keep it simple.", "hook_id": 1}, {"X-GitHub-Event": "ping"}).status_code == 200
    events = [release("created", draft=True), release("edited", draft=True), release("published", draft=True)]
    events += map(release, ("created", "published", "released", "prereleased", "edited"))
    runs = [hook.run(event) for event in events] + [hook.run(release(), {"X-GitHub-Event": "package"})]
    assert [run["state"] for run in runs] == ["filtered"] * 4 + ["posted"] + ["filtered"] * 4
    reasons = ['action is not "published".', "release.draft is not false.", "The event is not release."]
    assert [runs[index]["mismatch"] for index in (0, 2, 8)] == reasons
    [text] = slack.texts()
    assert "Widgets 1.4" in text
    assert "<!channel>" not in text
    assert len(model.requests) == 1
    assert len(hook.history()) == 9
    assert hook.api.get(hook.path)["pinged_at"]


def test_a_delivery_that_comes_many_times_at_once_is_one_run(hook, slack):
    with ThreadPoolExecutor(6) as pool:
        [run] = set(pool.map(lambda _: hook.deliver(release(), {"X-GitHub-Delivery": "same"}), range(6)))
    assert hook.ended(run)["state"] == "posted"
    assert hook.request(release(), {"X-GitHub-Delivery": "same"}).json()["duplicate"]
    assert len(slack.posts()) == 1


def test_a_form_encoded_body_and_a_bearer_secret_work(hook):
    payload = release(notes="Größe + 退货 & 100%")
    form = urlencode({"payload": json.dumps(payload, ensure_ascii=False)}).encode()
    run = hook.run(form, {"Content-Type": "application/x-www-form-urlencoded"})
    assert (run["state"], run["payload"]) == ("posted", payload)
    plain = dict.fromkeys(("X-Hub-Signature-256", "X-GitHub-Delivery", "X-GitHub-Event"))
    plain |= {"Authorization": f"Bearer {hook.secret}", "Idempotency-Key": "k", "X-Event": "release"}
    assert hook.run(payload, plain)["id"] == hook.deliver(payload, plain)


def test_forged_and_malformed_requests_store_nothing(hook):
    for signature in (None, "", "sha256=", "sha256=é", hook.signature(b"{}")):
        for event in ("release", "ping"):
            headers = {"X-Hub-Signature-256": signature, "X-GitHub-Event": event, "Authorization": "Bearer é"}
            assert hook.request(release(), headers).status_code == 401
    for body in (b"", b"[]", b"7", b"{", b"\xff", b"payload=", b"payload=%ff", b'{"a":"\\u0000"}', b'{"a":' * 9000):
        assert hook.request(body).status_code == 400, body
    assert hook.request(release(), {"X-GitHub-Delivery": "x" * 201}).status_code == 400
    assert hook.request(release(notes="x" * 1_000_000)).status_code == 413
    assert hook.history() == []
    assert hook.api.get(hook.path)["pinged_at"] is None


def test_deliveries_past_the_rate_limit_are_refused(hook):
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda _: hook.request({}).status_code, range(122)))
    assert sorted(statuses) == [202] * 120 + [429] * 2
    assert hook.run(release())["state"] == "posted"


@pytest.mark.parametrize(
    ("fields", "passes"),
    [
        ({"a.0.b": 1, "c": None}, True),
        ({"a.0.b": [2, 1]}, True),
        ({"a.0.b": True}, False),
        ({"a.0.b": "1"}, False),
        ({"a.1.b": 1}, False),
        ({"missing": None}, False),
        ({"c.d": None}, False),
    ],
)
def test_a_field_matches_only_a_value_of_its_own_type(fields, passes):
    assert (find_mismatch(Filters(fields=fields), "", {"a": [{"b": 1}], "c": None}) == "") is passes
