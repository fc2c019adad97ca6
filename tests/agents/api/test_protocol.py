import json
import subprocess
import sys
from base64 import b64encode

import pytest
import requests
from django.core.management import call_command
from django.db import OperationalError, connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from agents.api import people
from agents.models import Usage
from agents.notifications import notify_owner
from tests.support.api import unique
from tests.support.rest import Rest
from tests.support.server import ROOT


@pytest.mark.parametrize(
    ("method", "path", "options", "refusal"),
    [
        ("GET", "/api", {}, (404, "not_found")),
        ("POST", "/api/agents/", {}, (404, "not_found")),
        ("POST", "/v1/embeddings", {}, (404, "not_found")),
        ("PUT", "/api/agents", {}, (405, "method_not_allowed")),
        ("GET", "/v1/chat/completions", {}, (405, "method_not_allowed")),
        ("POST", "/api/docs", {}, (405, "method_not_allowed")),
        ("GET", "/api/agents", {"headers": {"Accept": "application/xml"}}, (406, "not_acceptable")),
        ("GET", "/api/agents", {"headers": {"Host": "elsewhere.test"}}, (400, "invalid")),
        ("POST", "/api/agents", {"raw": "<a/>", "content_type": "application/xml"}, (415, "unsupported_media_type")),
        ("POST", "/api/agents", {"raw": '{"name":'}, (400, "invalid_json")),
        ("POST", "/api/agents", {"raw": " " * 5_000_000}, (413, "too_large")),
        ("GET", "/api/agents?limit=1001", {}, (400, "invalid", "limit")),
        ("GET", "/api/agents?limit=0", {}, (400, "invalid", "limit")),
        ("GET", "/api/conversations?status=null", {}, (400, "invalid", "status")),
        ("GET", "/api/agents?cursor=x", {}, (400, "invalid", "cursor")),
        ("GET", f"/api/conversations?cursor={b64encode(b'p=soon').decode()}", {}, (400, "invalid", "cursor")),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_error_has_one_shape(root, method, path, options, refusal):
    assert root.refusal(method, path, **options) == refusal


def test_refusals_carry_the_headers_that_http_asks_for(root):
    assert Rest().request("GET", "/api/me")["WWW-Authenticate"] == "Bearer"
    assert root.request("PUT", "/api/agents")["Allow"] == "GET, HEAD, POST"


@pytest.mark.parametrize(
    ("fault", "status", "code"), [(KeyError, 500, "internal_error"), (OperationalError, 503, "database_unavailable")]
)
def test_a_fault_is_logged_and_not_shown(root, monkeypatch, caplog, fault, status, code):
    def fail(person):
        raise fault("the inner cause")

    monkeypatch.setattr(people.operators, "operator_json", fail)
    response = Client(raise_request_exception=False).get("/api/me", headers={"Authorization": f"Bearer {root.token}"})
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
    assert "the inner cause" in caplog.text
    assert "the inner cause" not in response.text


@pytest.mark.parametrize("content_type", ["", "application/x-www-form-urlencoded", "text/plain;charset=UTF-8"])
def test_json_is_read_under_a_clients_default_type(root, content_type):
    assert root.call("POST", "/api/agents", {"name": "R&D=1"}, content_type=content_type)["name"] == "R&D=1"


def test_a_chunked_body_is_read(api):
    name = unique("Chunked")
    chunks = iter([b'{"name": ', json.dumps(name).encode(), b"}"])
    headers = {"Authorization": f"Bearer {api.token}"}
    assert requests.post(f"{api.url}/api/agents", data=chunks, headers=headers, timeout=60).json()["name"] == name


def test_pages_follow_the_public_address_and_skip_nothing_when_rows_go(root, settings):
    settings.PUBLIC_URL = "https://agents.example.com"
    for name in "abcde":
        root.agent(name, enabled=False)
    first = root.get("/api/agents?limit=2")
    assert first["next"].startswith("https://agents.example.com/api/agents?")
    root.call("DELETE", "/api/agents/a")
    assert root.column(first["next"], "id") == ["c", "d", "e"]


def test_a_page_holds_100_by_default(root, agent):
    Usage.objects.bulk_create(Usage(agent_id="support", input_tokens=n, output_tokens=0) for n in range(130))
    Usage.objects.update(created_at="2027-01-01T00:00:00Z")  # ties must not confuse the cursor
    assert len(root.get(f"{agent}/usage")["results"]) == 100
    assert root.column(f"{agent}/usage?limit=40", "input_tokens") == list(range(130))[::-1]


def test_no_list_makes_more_queries_for_more_rows(root, agent):
    def add_rows(number):
        root.colleague(f"{number}@example.com", agent, "editor").chat_token("support")
        root.agent(owner=f"{number}@example.com")
        root.patch(agent, {"soul": f"{number}"})
        root.post("/api/providers", {"name": f"p{number}", "kind": "demo"})
        root.stored_conversation("support")
        notify_owner("support", "Look")
        Usage.objects.create(agent_id="support", input_tokens=1, output_tokens=1)

    def queries(path):
        with CaptureQueriesContext(connection) as made:
            assert root.get(path)["results"]
        return len(made)

    lists = [
        f"/api/{name}"
        for name in ["agents", "providers", "operators", "tokens", "changes", "notifications", "conversations"]
    ]
    lists += [f"{agent}/{name}" for name in ["versions", "roles", "usage", "changes", "conversations", "references"]]
    add_rows(0)
    few = {path: queries(path) for path in lists}
    for number in (1, 2, 3):
        add_rows(number)
    assert {path: queries(path) for path in lists} == few


def test_the_schema_is_public_valid_and_has_the_streamed_calls(client, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    schema = client.get("/api/schema").json()
    assert {"/healthz", "/v1/chat/completions", "/v1/models", "/api/conversations/{id}/events"} <= set(schema["paths"])
    assert (
        "text/event-stream"
        in schema["paths"]["/api/conversations/{id}/messages"]["post"]["responses"]["200"]["content"]
    )
    objects = schema["components"]["schemas"]
    assert objects["NewMessage"]["properties"]["text"]["maxLength"] == 32_000
    assert (objects["AgentInput"]["required"], objects["PartialAgentInput"]["required"]) == (["name"], [])


def test_the_docs_page_lists_every_path_and_needs_no_script(client):
    page = client.get("/api/docs", headers={"Accept": "text/html"}).text
    assert all(f"<code>{path}</code>" in page for path in client.get("/api/schema").json()["paths"])
    assert "<script" not in page


def test_the_urlconf_leaves_the_schema_machinery_unloaded():
    code = "import sys, config.urls; print('agents.api.urls' in sys.modules, 'drf_spectacular.openapi' in sys.modules)"
    command = [sys.executable, "manage.py", "shell", "--verbosity=0", "--command", code]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split() == [
        "True",
        "False",
    ]
