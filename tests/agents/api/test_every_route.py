"""Walks the URLconf, so that a new route cannot go untested."""

import copy
import random
import re
from base64 import b64encode
from urllib.parse import quote, urlencode

import pytest
from django.db import transaction
from django.urls import URLResolver, get_resolver

from agents.api.docs import openapi
from agents.notifications import notify_owner
from tests.support.rest import Rest

PUBLIC, OPERATORS, CHAT = (200, 200), (401, 403), (401, 200)
STREAMED = None  # answered outside Django, and so tried on a real server

# The statuses with no token and with a chat-only token.
EXPECTED = {
    "GET /api/schema": PUBLIC,
    "GET /api/docs": PUBLIC,
    "GET /v1/transparency": PUBLIC,
    "GET /api/conversations/{id}": CHAT,
    "GET /api/conversations/{id}/messages": CHAT,
    "GET /api/conversations/{id}/events": CHAT,
    "POST /api/conversations/{id}/cancel": CHAT,
    "POST /api/conversations/{id}/contact": (401, 400),  # the empty body has no address
    "POST /api/conversations/{id}/disclosure": (401, 400),  # the empty body names no state
    "PUT /api/conversations/{id}/feedback": (401, 400),  # the empty body names no turn
    "GET /api/conversations/{id}/attachments/{attachment}": (401, 404),
    "POST /api/conversations/{id}/attachments": STREAMED,
    "POST /api/agents/{agent}/conversations": STREAMED,
    "POST /api/conversations/{id}/messages": STREAMED,
    "GET /v1/models": STREAMED,
    "GET /v1/models/{agent}": STREAMED,
    "POST /v1/chat/completions": STREAMED,
} | {
    f"{method} /api/{path}": OPERATORS
    for path, methods in {
        "agent-id": "GET",
        "agents": "GET POST",
        "agents/{agent}": "GET PATCH DELETE",
        "agents/{agent}/changes": "GET",
        "agents/{agent}/conversations": "GET",
        "agents/{agent}/guardrails/test": "POST",
        "agents/{agent}/preprocessor/test": "POST",
        "agents/{agent}/privacy/erase": "POST",
        "agents/{agent}/privacy/export": "POST",
        "agents/{agent}/prompt": "GET",
        "agents/{agent}/quota": "GET PUT DELETE",
        "agents/{agent}/quota/reset": "POST",
        "agents/{agent}/references": "GET",
        "agents/{agent}/retention": "GET PUT",
        "agents/{agent}/roles": "GET",
        "agents/{agent}/roles/{email}": "PUT",
        "agents/{agent}/scale": "POST",
        "agents/{agent}/start": "POST",
        "agents/{agent}/senders": "GET",
        "agents/{agent}/senders/{id}": "PATCH DELETE",
        "agents/{agent}/users/{user}/link-code": "POST",
        "connections": "GET POST",
        "connections/{name}": "GET PATCH DELETE",
        "connections/{name}/retry": "POST",
        "connections/{name}/test": "POST",
        "deliveries": "GET",
        "deliveries/{id}/resend": "POST",
        "platforms": "GET",
        "platforms/{name}/manifest": "GET",
        "routing-rules": "GET POST",
        "routing-rules/{id}": "GET PATCH DELETE",
        "agents/{agent}/stop": "POST",
        "agents/{agent}/usage": "GET",
        "agents/{agent}/users": "GET POST",
        "agents/{agent}/users/import": "POST",
        "agents/{agent}/users/{user}": "GET PATCH DELETE",
        "agents/{agent}/users/{user}/password-link": "POST",
        "agents/{agent}/versions": "GET",
        "agents/{agent}/versions/{number}": "GET",
        "agents/{agent}/versions/{number}/compare/{other}": "GET",
        "agents/{agent}/versions/{number}/restore": "POST",
        "agents/{agent}/website/allowed-origins": "POST",
        "agents/{agent}/website/refused-origins": "GET",
        "agents/{agent}/website/rotate-key": "POST",
        "agents/{agent}/website/signing-secret": "GET POST DELETE",
        "automations": "GET POST",
        "automations/{id}": "GET PATCH DELETE",
        "automations/{id}/preview": "POST",
        "automations/{id}/revisions": "GET",
        "automations/{id}/rotate-secret": "POST",
        "automations/{id}/runs": "GET",
        "automations/{id}/runs/{number}": "GET",
        "automations/{id}/runs/{number}/rerun": "POST",
        "changes": "GET",
        "conversations": "GET",
        "conversations/{id}/hand-back": "POST",
        "conversations/{id}/reply": "POST",
        "conversations/{id}/take-over": "POST",
        "default-models": "GET PATCH",
        "groups": "GET POST",
        "groups/{name}": "GET DELETE",
        "inbox": "GET",
        "me": "GET",
        "me/password": "POST",
        "me/two-factor/confirm": "POST",
        "me/two-factor/recovery-codes": "POST",
        "me/two-factor/start": "POST",
        "me/two-factor/turn-off": "POST",
        "notifications": "GET",
        "notifications/{id}/read": "POST",
        "operators": "GET POST",
        "operators/{email}": "GET PATCH",
        "operators/{email}/password-link": "POST",
        "operators/{email}/two-factor": "GET DELETE",
        "provider-kinds": "GET",
        "providers": "GET POST",
        "providers/{name}": "GET PATCH DELETE",
        "providers/{name}/models": "GET",
        "providers/{name}/sign-in": "POST",
        "providers/{name}/sign-in/poll": "POST",
        "providers/{name}/test": "POST",
        "sso-providers": "GET POST",
        "sso-providers/{name}": "GET PATCH DELETE",
        "tokens": "GET POST",
        "tokens/{id}": "DELETE",
        "transparency": "GET PATCH",
    }.items()
    for method in methods.split()
}
IN_DJANGO = [route for route, statuses in EXPECTED.items() if statuses is not STREAMED]


def routes(patterns, prefix="/"):
    for entry in patterns:
        path = prefix + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", str(entry.pattern))
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, path)
        elif path.startswith(("/api/", "/v1/")):
            yield from (f"{method} {path}" for method in entry.callback.cls().allowed_methods if method != "HEAD")


@pytest.fixture
def names(root, agent):
    """Gives the values that make a route's path name something real. The provider is a demo, which calls nothing."""
    root.post("/api/providers", {"name": "demo", "kind": "demo"})
    ids = {
        "automations": 1,
        "conversations": root.stored_conversation("support", (1, {"type": "message", "text": "Hi"})),
        "tokens": root.post("/api/tokens", {"name": "spare"})["id"],
        "notifications": notify_owner("support", "Look").pk,
    }
    fixed = {
        "agent": "support",
        "name": "demo",
        "email": Rest.operator("ada@example.com").email,
        "user": root.post("/api/agents/support/users", {"email": "user@example.com"})["id"],
        "attachment": "none",
        "number": 1,
        "other": 1,
    }
    return lambda path: {**fixed, "id": ids.get(path.split("/")[2], 1)}


def test_every_route_has_an_expectation():
    assert set(routes(get_resolver().url_patterns)) == set(EXPECTED)


def test_strangers_and_chat_tokens_get_only_what_is_theirs(root, names):
    callers = Rest(), root.chat_token("support")
    seen = {}
    for route in IN_DJANGO:
        method, path = route.split()
        seen[route] = tuple(caller.request(method, path.format(**names(path)), {}).status_code for caller in callers)
    assert seen == {route: EXPECTED[route] for route in IN_DJANGO}


def test_streamed_routes_need_a_token_that_names_the_agent(api, model):
    agent = api.agent(model)
    values = {"agent": agent, "id": api.conversation(agent)}
    elsewhere = api.chat_token(api.agent(model))
    bodies = {
        "conversations": {"end_user_id": "u"},
        "messages": {"text": "Hi"},
        "completions": {"model": agent, "messages": [{"role": "user", "content": "Hi"}]},
    }
    for route in set(EXPECTED) - set(IN_DJANGO):
        method, path = route.format(**values).split()
        body = bodies.get(path.rpartition("/")[2])
        assert api.request(method, path, body, {"Authorization": None}).status_code == 401, route
        answer = elsewhere.request(method, path, body)
        assert agent not in answer.text if path == "/v1/models" else answer.status_code == 404, route


ODD_TEXT = [
    "",
    " ",
    "\0",
    "a\0b",
    "..",
    "%",
    "%s",
    "'",
    "\n",
    "-1",
    "9" * 30,
    "9" * 5000,
    "1e999",
    "٣",
    "研😀",
    "İ",
    "null",
]
ODD_TEXT += [
    "http://[",
    "http://a:b/",
    "---\n{",
    "---\n- a\n---",
    "0001-01-01T00:00:00+23:59",
    "9999-12-31T23:59:59-23:59",
]
ODD_VALUES = [
    *ODD_TEXT,
    "\ud800",
    "x" * 30_000,
    None,
    True,
    0,
    -1,
    2**31,
    2**63,
    10**400,
    1.5,
    1e308,
    [],
    [None],
    [[]],
    {},
]
ODD_VALUES += [{"": {}}, {"\0": 1}, {"a.b": {"c": 1}}]
ODD_BODIES = [b"\xff\xfe", b"{", b"[" * 100_000, b'{"a":' * 500 + b"1" + b"}" * 500, b'{"name": NaN}', b"1" * 5000]
CHOICE = {"provider": "demo", "model": "demo", "context_length": 4096, "options": {"temperature": None}}
GOOD_BODIES = {
    "default-models": {"primary": {**CHOICE, "fallback": CHOICE}},
    "operators": {"email": "new@example.com", "display_name": "N", "password": "", "active": True, "permissions": []},
    "providers": {"name": "new", "kind": "openai-compatible", "base_url": "http://127.0.0.1:9", "api_key": "key"},
    "tokens": {"name": "new", "chat_agents": ["support"]},
    "quota": {"limit_tokens": 9, "period_days": 7, "starts_at": "2030-01-01T00:00:00Z", "user_daily_tokens": 3},
    "users": {"email": "new@example.com", "display_name": "N", "password": "", "groups": [], "enabled": True},
    "groups": {"name": "Finance"},
    "privacy": {"end_user_id": "user-1"},
    "retention": {"days": 30},
    "sso-providers": {"kind": "github", "client_id": "a", "client_secret": "b", "id": "demo", "server_url": ""},
    "password-link": {"send_email": False},
    "password": {"current_password": "old", "password": "new"},
    "two-factor": {"code": "123456"},
    "roles": {"roles": ["editor"]},
    "scale": {"min_replicas": 1, "max_replicas": 2},
    "test": {"model": "demo", "context_length": 4096, "options": {}},
    "feedback": {"turn": 1, "rating": "up"},
    "poll": {"state": "x"},
    "reply": {"text": "Hi"},
    "contact": {"email": "ada@example.com"},
    "disclosure": {"state": "confirmed", "text": None},
    "transparency": {"default_level": "full", "organization": "Acme", "contact": "help@example.com"},
}


def spoiled(value, dice):
    """A copy with one odd value somewhere inside."""
    if not (value and isinstance(value, dict | list)) or dice.random() < 0.1:
        return dice.choice(ODD_VALUES)
    value = copy.copy(value)
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = spoiled(value[key], dice)
    return value


def declared_fields(method, path):
    """A body with each of the operation's own fields, so that odd values get past the check for unknown ones."""
    body = openapi()["paths"].get(path, {}).get(method.lower(), {}).get("requestBody", {})
    name = body.get("content", {}).get("application/json", {}).get("schema", {}).get("$ref", "").rpartition("/")[2]
    fields = openapi()["components"]["schemas"].get(name, {}).get("properties", {"name": {}})
    return {field: schema.get("default", "text") for field, schema in fields.items()}


def odd_requests(method, path, values, good_body, dice):
    real = path.format(**values)
    described = openapi()["paths"].get(path, {}).get(method.lower(), {})
    for name in re.findall(r"{(\w+)}", path):
        for text in [*dice.sample(ODD_TEXT, 4), "a\x00b", "9" * 30]:
            yield path.format(**{**values, name: quote(text, safe="")}), {"body": good_body}
    for name in [each["name"] for each in described.get("parameters", ()) if each["in"] == "query"]:
        for text in ODD_TEXT if name == "cursor" else dice.sample(ODD_TEXT, 6):
            value = b64encode(urlencode({"p": text}).encode()).decode() if name == "cursor" else text
            yield f"{real}?{urlencode({name: value})}", {}
    if "requestBody" in described:
        yield from ((real, {"raw": raw}) for raw in ODD_BODIES)
        yield from ((real, {"body": spoiled(good_body, dice)}) for _ in range(8 * len(good_body)))


@pytest.mark.parametrize("share", range(4))  # so that no one test runs long
def test_odd_input_is_never_a_server_error(root, agent, names, share):
    dice = random.Random(share)
    document = root.get(agent) | {"models": GOOD_BODIES["default-models"]}
    for route in IN_DJANGO[share::4]:
        method, path = route.split()
        known = (GOOD_BODIES[part] for part in reversed(path.split("/")) if part in GOOD_BODIES)
        good_body = next(known, document if path == "/api/agents/{agent}" else declared_fields(method, path))
        if route == "POST /api/agents":
            good_body = document | {"id": "", "slug": ""}
        elif "/guardrails/" in route:
            good_body = {"text": "Hi", "stage": "reply", "guardrails": {"rules": ["Be kind."], "stay_on_topic": True}}
        elif "/preprocessor/" in route:
            good_body = {"script": {"language": "javascript", "source": "return {}"}, "input": "Hi", "variables": {}}
        elif route == "PATCH /api/providers/{name}":
            good_body = good_body | {"name": "demo"}
        for target, options in odd_requests(method, path, names(path), good_body, dice):
            with transaction.atomic():  # so that each request meets the same data
                response = root.request(method, target, **options)
                transaction.set_rollback(True)
            assert response.status_code < 500, (route, target, options)
            assert response.status_code < 400 or response.json()["error"]["message"]
