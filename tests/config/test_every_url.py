"""Walks every URL and socket route on a real server, as four people who own nothing that the paths name.

A new route fails here until it is listed. Those of the REST API are listed in tests/agents/api/test_every_route.py.
"""

import json
import re
from collections import ChainMap
from contextlib import ExitStack
from itertools import product

import pytest
import requests
from django.urls import URLResolver, get_resolver
from websockets.exceptions import InvalidStatus

from channels_app.routing import websocket_routes
from channels_app.streaming.router import ROUTES
from channels_app.web.frames import Request
from tests.agents.api import test_every_route as rest
from tests.channels_app.website.conftest import SHOP, Site
from tests.support.api import PASSWORD, TIMEOUT, unique
from tests.support.fake_slack import FakeSlack

MARKER = "xyzzy"  # in everything that is someone else's

# The statuses of GET and POST for whoever is not an operator, then for an operator without permissions.
# A redirect to a sign-in page counts as 401.
PAGES = {
    "200 200, 200 200": """
        /admin/login/forgot-password /chat/{agent}/sign-in /chat/{agent}/forgot-password
    """,
    "200 200, 302 200": "/admin/login/",
    "302 302, 302 302": "/ /favicon.ico",
    "302 405, 302 405": "/admin/login/sso/{provider_id} /chat/{agent}/sso/{provider_id}",
    "400 405, 400 405": """
        /admin/login/sso/{provider_id}/finish /chat/{agent}/sso/{provider_id}/finish
        /sso/{provider_id}/leave /sso/{provider_id}/callback
    """,
    "401 405, 404 405": "/chat/{agent} /chat/{agent}/",
    "403 405, 403 405": "/chat/{agent}/export /widget/{agent}/launcher",
    "404 404, 404 404": "/setup/{token} /admin/login/password/{secret} /chat/{agent}/password/{secret}",
    "405 401, 405 401": "/chat/{agent}/sign-out",
    "401 401, 401 401": "/admin/login/code",
    # The operator's own account, and lists that are empty for them
    "401 401, 200 200": """
        /admin/ /admin/search/ /admin/password_change/ /admin/automations/add/ /admin/two-factor/
        /admin/agents/agent/ /admin/agents/apitoken/ /admin/agents/apitoken/add/ /admin/agents/change/
        /admin/agents/notification/ /admin/sessions_app/conversation/ /admin/automations/ /admin/deliveries/
        /admin/{app_label}/
    """,
    "401 401, 403 403": """
        /admin/groups/ /admin/setup/ /admin/agents/agent/_id/
        /admin/sign-in/ /admin/sign-in/add/{kind}/ /admin/sign-in/providers/{provider_id}/
        /admin/agents/agent/add/ /admin/agents/deployment/ /admin/governance/transparencysettings/
        /admin/agents/person/ /admin/agents/person/add/ /admin/agents/person/{id}/change/
        /admin/agents/person/{id}/active/ /admin/agents/provider/ /admin/agents/provider/add/
        /admin/agents/provider/{id}/change/ /admin/agents/provider/{id}/delete/ /admin/agents/provider/{id}/models/
        /admin/agents/provider/{id}/test/ /admin/agents/provider/{id}/sign-in/
        /admin/agents/provider/{id}/sign-in/poll/ /admin/connections/ /admin/connections/add/{name}/
        /admin/connections/{id}/
    """,
    "401 401, 404 404": """
        /admin/agents/agent/{agent}/change/ /admin/agents/agent/{agent}/delete/ /admin/agents/agent/{agent}/{tab}/
        /admin/agents/agent/{agent}/{tab}/{section}/ /admin/users/{agent}/add/ /admin/users/{agent}/import/
        /admin/users/{agent}/{id}/ /admin/sessions_app/conversation/{id}/change/ /admin/automations/{id}/
        /admin/automations/{id}/runs/{number}/ /admin/automations/{id}/webhook/ /admin/automations/{id}/preview/
        /admin/automations/{id}/edit/ /admin/automations/{id}/preview/{number}/
        /admin/sessions_app/conversation/{id}/attachments/{attachment}/ /admin/r/{content_type_id}/{object_id}/
        /admin/agents/agent/{agent}/ /admin/agents/agent/_models/ /admin/{url}
    """,
    "401 401, 403 405": "/admin/inbox/ /admin/inbox/news/ /admin/inbox/{id}/ /admin/autocomplete/",
    "401 401, 200 405": "/admin/jsi18n/ /admin/password_change/done/",
    "401 401, 405 302": "/admin/agents/notification/{id}/read-up-to/",
    "401 401, 405 403": """
        /admin/sign-in/providers/{provider_id}/delete/ /admin/sign-in/operators/{id}/link/
        /admin/sign-in/operators/{id}/two-factor/ /admin/connections/{id}/{action}/
        /admin/setup/connect/ /admin/setup/finish/
    """,
    "401 401, 405 404": """
        /admin/users/{agent}/{id}/link/ /admin/users/{agent}/{id}/link-code/ /admin/inbox/{id}/take-over/
        /admin/inbox/{id}/reply/ /admin/inbox/{id}/hand-back/ /admin/sessions_app/conversation/{id}/cancel/
        /admin/agents/apitoken/{id}/revoke/ /admin/automations/{id}/switch/ /admin/deliveries/{id}/resend/
        /admin/automations/{id}/delete/ /admin/agents/notification/{id}/read/
    """,
    "302 302, 405 200": "/admin/logout/",  # last, since it works
}
# Answered before Django, with the same status for all four.
BARE = {
    "GET /healthz": 200,
    "GET /widget.js": 200,
    "GET /static/console/favicon.svg": 200,
    "GET /files/{attachment}": 404,
    "POST /uploads/{attachment}": 404,
    "OPTIONS /uploads/{attachment}": 404,
    "GET /hooks/{webhook}": 401,
    "POST /hooks/{webhook}": 401,
    "POST /hooks/automations/{webhook}": 401,
}
# The calls that are not simply a 403 or a 404 for the operator.
OPEN_CALLS = {
    ("GET", 200): """
        /api/me /api/agents /api/changes /api/conversations /api/inbox /api/notifications /api/tokens /api/automations
        /api/deliveries /api/routing-rules /api/platforms /api/platforms/{name}/manifest /api/default-models
        /api/provider-kinds /api/providers /api/providers/{name} /v1/models
    """,
    ("GET", 400): "/api/agent-id",
    ("POST", 400): "/api/me/password /api/me/two-factor/start /api/tokens /api/automations",
    ("POST", 409): "/api/me/two-factor/confirm /api/me/two-factor/recovery-codes /api/me/two-factor/turn-off",
}
SOCKETS = {"ws/chat/<str:handle>", ""}  # the second refuses every other path
# What each frame gets, aimed at someone else's conversation where it can name one.
FRAMES = {
    "conversation_not_found": {
        "send": {"conversation": None, "text": "Hi", "key": "k"},
        "open": {"conversation": None},
        "cancel": {"conversation": None},
        "feedback": {"conversation": None, "turn": 1, "rating": "down"},
        "contact": {"conversation": None, "email": "eve@example.com"},
        "download": {"conversation": None, "attachment": None},
    },
    "invalid": {"hello": {}},
    "": {"list": {"before": None}, "upload": {"name": "a.txt", "size": 1}, "ping": {}, "export": {}, "erase": {}},
}

EXPECTED = {path: statuses for statuses, paths in PAGES.items() for path in paths.split()}
_SAME_AS = {"handle": "agent", "pk": "id", "conversation_id": "id", "attachment_id": "attachment"}


def django_paths(patterns, prefix="/"):
    for entry in patterns:
        pattern = re.sub(r"\(\?P(<\w+>)[^)]*\)", r"\1", str(entry.pattern)).strip("^$")
        path = prefix + re.sub(r"<(?:\w+:)?(\w+)>", lambda name: f"{{{_SAME_AS.get(name[1], name[1])}}}", pattern)
        yield from django_paths(entry.url_patterns, path) if isinstance(entry, URLResolver) else [path]


def test_every_route_has_an_expectation():
    listed = [route.split() for route in (*rest.EXPECTED, *BARE)]
    assert set(django_paths(get_resolver().url_patterns)) - {path for _, path in listed} == set(EXPECTED)
    examples = [(method, re.sub(r"[{}]", "", path)) for method, path in listed]
    for method, pattern, _ in ROUTES:
        assert any(method == listed and pattern.fullmatch(path) for listed, path in examples), (method, pattern)
    assert {str(route.pattern) for route in websocket_routes} == SOCKETS
    frames = {shape.__struct_config__.tag for shape in Request.__args__}
    assert frames == {type for types in FRAMES.values() for type in types}


class Caller:
    """Sends all that it holds, cookie and token, with every request."""

    def __init__(self, server, token=None, **hello):
        self.url, self.http, self.hello = server.url, requests.Session(), hello
        self.http.trust_env = False
        self.http.headers["Authorization"] = token and f"Bearer {token}"
        self.http.get(f"{self.url}/admin/login/", timeout=TIMEOUT)

    def request(self, method, path, **options):
        headers = {"X-CSRFToken": self.http.cookies["csrftoken"], **options.pop("headers", {})}
        options |= {"headers": headers, "allow_redirects": False, "timeout": TIMEOUT}
        return self.http.request(method, self.url + path, **options)

    def sign_in(self, path, email):
        assert self.request("POST", path, data={"username": email, "password": PASSWORD}).status_code == 302
        return self

    def status(self, method, path, **options):
        answer = self.request(method, path, **options)
        assert MARKER not in f"{answer.headers} {answer.text}".lower(), (method, path)
        assert "Go back, copy what you typed" not in answer.text, "a CSRF failure would hide what the view does"
        to_sign_in = re.match(r"/admin/login/(\?|$)|/chat/[^/]+/sign-in", answer.headers.get("Location", ""))
        return 401 if to_sign_in else answer.status_code

    def join(self, site):
        cookies = "; ".join(f"{name}={value}" for name, value in self.http.cookies.items())
        return site.join(headers={"Cookie": cookies}, **self.hello)


def conversation_with_a_file(guest, server):
    upload = guest.ask("upload", name=f"{MARKER}.txt", size=len(MARKER))
    attachment = requests.post(server.url + upload["url"], MARKER, timeout=TIMEOUT).json()["id"]
    guest.send("send", text=MARKER, attachments=[attachment], key="k")
    accepted = next(frame for frame in guest.until("done") if frame["type"] == "accepted")
    return {"conversation": accepted["conversation"], "attachment": attachment}


# What the API does not make, or does not number.
ROWS = """
from agents.notifications import notify_owner
from agents.people.access import Actor
from agents.people.tokens import create_token
connection = Connection.objects.get(name={connection!r})
sender = connection.senders.create(external_id="U9", name={marker!r}, standing="member")
print(
    sender.approvals.create(agent_id={agent!r}).pk,
    connection.deliveries.create(agent_id={agent!r}, place=dict(), text={marker!r}, state="failed", due=None).pk,
    connection.pk,
    notify_owner({agent!r}, {marker!r}).pk,
    Provider.objects.get(name={provider!r}).pk,
    Person.objects.get(email={owner!r}).pk,
    create_token(dict(name="own"), actor=Actor.of(Person.objects.get(email={nobody!r}), "api"))[1],
)
"""


class World:
    """A restricted agent with one of everything, and a public one to which the four callers come."""

    def __init__(self, server, model, slack, sockets):
        api = self.api = server.api
        owner, nobody = api.operator(display_name=MARKER, administrator=True), api.operator()
        website = {"widget_enabled": True, "allowed_origins": [SHOP]}
        self.closed = Site(server, sockets, model, website, {"instructions": MARKER, "owner": owner})
        self.public = Site(server, sockets, model, {"access": "anyone"}, {})
        agent, provider = self.closed.id, api.get(self.closed.path)["models"]["primary"]["provider"]
        self.talks = [conversation_with_a_file(guest, server) for guest in (self.closed.widget(), self.public.join())]
        conversation = self.talks[0]["conversation"]
        api.post(f"/api/conversations/{conversation}/reply", {"text": MARKER})  # which puts it in the inbox
        api.call("PUT", f"{self.closed.path}/quota", {"limit_tokens": 10**6, "period_days": 7})
        connection = slack.connect(api)
        rule = api.post("/api/routing-rules", {"connection": connection, "agent": agent})["id"]
        hook = {"name": MARKER, "agent": agent, "channel": "C1", "instructions": MARKER, "filters": "release_published"}
        hook = api.post("/api/automations", hook)
        signed = {"Authorization": f"Bearer {hook['secret']}"}
        run = requests.post(hook["webhook_url"], json={"a": MARKER}, headers=signed, timeout=TIMEOUT).json()["run"]
        sso = {"kind": "github", "id": unique("sso"), "client_id": MARKER, "client_secret": MARKER}
        self.sso = api.post("/api/sso-providers", sso | {"server_url": model.base_url, "for_operators": True})["id"]
        user = api.post(f"{self.closed.path}/users", {"email": f"{MARKER}@example.com"})["id"]
        made = ROWS.format(
            marker=MARKER, agent=agent, connection=connection, provider=provider, owner=owner, nobody=nobody
        )
        sender, delivery, connection_id, notification, provider_id, person, token = server.deployment.python(
            made
        ).split()
        self._values = {
            "agent": agent,
            "user": user,
            "email": owner,
            "attachment": self.talks[0]["attachment"],
            "provider_id": self.sso,
            "number": 1,
            "other": 1,
            "kind": "github",
            "action": "delete",
            "tab": "config",
            "section": "versions",
            "app_label": "agents",
            "content_type_id": 1,
            "object_id": 1,
        } | dict.fromkeys(("token", "secret", "url"), "made-up")
        # Keyed by words of the path, since `id` and `name` mean something else under each.
        self._values_under = {
            "conversations conversation inbox": {"id": conversation},
            "users": {"id": user},
            "senders": {"id": sender},
            "tokens apitoken": {"id": api.post("/api/tokens", {"name": MARKER})["id"]},
            "notifications notification": {"id": notification},
            "operators person": {"id": person},
            "providers provider": {"id": provider_id, "name": provider},
            "sso-providers": {"name": self.sso},
            "groups": {"name": api.post("/api/groups", {"name": unique("group")})["name"]},
            "connections": {"id": connection_id, "name": connection},
            "platforms add": {"name": "slack"},
            "routing-rules": {"id": rule},
            "deliveries": {"id": delivery},
            "hooks": {"webhook": slack.webhook_url.rpartition("/")[2]},
            "automations": {"id": hook["id"], "number": run, "webhook": hook["webhook_url"].rpartition("/")[2]},
        }
        self._bodies = rest.GOOD_BODIES | {
            "conversations": {"end_user_id": "eve"},
            "messages": {"text": "Hi"},
            "completions": {"model": agent, "messages": [{"role": "user", "content": "Hi"}]},
            "tokens": {"name": "new", "chat_agents": [agent]},
            "routing-rules": {"connection": connection, "agent": agent, "chat": "C2"},
            "automations": {"name": "New", "agent": agent, "channel": "C1", "instructions": "Say it."},
        }
        api.post(f"{self.public.path}/users", {"email": "member@example.com", "password": PASSWORD})
        secret = self.public.join().greeting["visitor"]
        self.owner = Caller(server).sign_in("/admin/login/", owner)
        self.callers = {
            "anonymous": Caller(server),
            "visitor": Caller(server, self.public.key, visitor=secret),
            "member": Caller(server).sign_in(f"/chat/{self.public.id}/sign-in", "member@example.com"),
            "operator": Caller(server, token).sign_in("/admin/login/", nobody),
        }

    def real(self, path):
        under = [values for words, values in self._values_under.items() if set(words.split()) & set(path.split("/"))]
        return path.format_map(ChainMap(*under[::-1], self._values))

    def body(self, path):
        """Good enough that a refusal is about who is asking."""
        return next((self._bodies[part] for part in reversed(path.split("/")) if part in self._bodies), {})

    def state(self):
        """All that an administrator can read of those things. That each read works shows that the paths are real."""
        named = [route[4:] for route in rest.IN_DJANGO if route.startswith("GET") and "{" in route]
        paths = [*map(self.real, named), "/api/changes", "/api/tokens?limit=1", "/api/notifications"]
        paths.append(f"/api/conversations/{self.talks[1]['conversation']}/events")
        answers = {path: self.api.request("GET", path) for path in paths}
        assert [path for path, answer in answers.items() if not answer.ok] == []
        return {path: answer.text for path, answer in answers.items()}


@pytest.fixture
def world(server, model):
    with ExitStack() as stack:
        slack = FakeSlack().start()
        stack.callback(slack.stop)
        world = World(server, model, slack, stack)
        yield world
        world.api.call("DELETE", f"/api/sso-providers/{world.sso}")  # or every sign-in page would offer it


def walk_sockets(world, who, caller):
    assert caller.join(world.closed).outcome == ("agent_not_found" if who == "operator" else "unauthenticated")
    with pytest.raises(InvalidStatus, match="403"):
        world.public.join(handle="nested/path")
    guest = caller.join(world.public)
    assert guest.outcome == ("member" if who == "member" else "visitor")
    for code, frames in FRAMES.items():
        for (type, fields), talk in product(frames.items(), world.talks):
            answer = guest.ask(type, **{name: talk.get(name, value) for name, value in fields.items()})
            assert answer.get("error", {}).get("code", "") == code, (who, type)
            assert MARKER not in json.dumps(answer)
            if type == "export":
                assert caller.status("GET", answer["url"]) == 200


def walk_api(world, who, caller):
    """Gives what was not as expected."""
    own = {f"{method} {path}": [status] for (method, status), paths in OPEN_CALLS.items() for path in paths.split()}
    queries = {"/v1/transparency": {"agent": world.closed.id}, "/api/conversations/{id}/attachments": {"name": "a.txt"}}
    for route, statuses in rest.EXPECTED.items():
        method, path = route.split()
        body = None if method == "GET" else world.body(path)
        status = caller.status(method, world.real(path), json=body, params=queries.get(path))
        allowed = [200] if statuses is rest.PUBLIC else own.get(route, [403, 404]) if who == "operator" else [401]
        if status not in allowed:
            yield f"{who}: {route} gave {status}"
    events = world.real("/api/conversations/{id}/events")
    assert caller.status("GET", events, headers={"Accept": "text/event-stream"}) in (401, 404)
    for route, expected in BARE.items():
        method, path = route.split()
        if (status := caller.status(method, world.real(path))) != expected:
            yield f"{who}: {route} gave {status}"


def walk_pages(world, who, caller):
    for path, expected in EXPECTED.items():
        seen = f"{caller.status('GET', world.real(path))} {caller.status('POST', world.real(path))}"
        if seen != expected.split(", ")[who == "operator"]:
            yield f"{who}: {path} gave {seen}"


def test_nobody_reads_or_changes_what_is_not_theirs(world):
    hidden = [path for path, statuses in EXPECTED.items() if re.match("401 401, 40[34]", statuses) and "{" in path]
    missing = [path for path in hidden if world.owner.request("GET", world.real(path)).status_code == 404]
    assert missing == ["/admin/r/{content_type_id}/{object_id}/", "/admin/{url}"]  # Django's, which show nothing here
    before, surprises = world.state(), []
    assert MARKER in before[world.real("/api/conversations/{id}/attachments/{attachment}")]
    for who, caller in world.callers.items():
        walk_sockets(world, who, caller)
        surprises += [*walk_api(world, who, caller), *walk_pages(world, who, caller)]
    assert not surprises, "\n".join(surprises)
    assert world.state() == before
