"""A small client of the REST API, for tests against a real server."""

import json
import uuid

import requests

TIMEOUT = 60
PASSWORD = "a long pass phrase 7"


def frames(response):
    """The events of a server-sent stream, as they come."""
    for line in response.iter_lines(chunk_size=None):
        if line.startswith(b"data: "):
            yield json.loads(line[6:])


def words(events):
    """What a client that follows the protocol shows."""
    text = ""
    for event in events:
        if event["type"] == "reset":
            text = ""
        elif event["type"] == "delta":
            text += event["text"]
    return text


def unique(stem):
    return f"{stem}-{uuid.uuid4().hex[:8]}"


class Api:
    def __init__(self, url, token):
        self.url, self.token = url, token

    def request(self, method, path, body=None, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        return requests.request(method, self.url + path, json=body, headers=headers, timeout=TIMEOUT, **options)

    def call(self, method, path, body=None, **options):
        """The JSON of a call that must succeed."""
        response = self.request(method, path, body, **options)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def patch(self, path, body):
        return self.call("PATCH", path, body)

    def provider(self, model):
        body = {"name": unique("fake"), "kind": "openai-compatible", "base_url": model.base_url, "api_key": "sk-fake"}
        return self.post("/api/providers", body)["name"]

    def agent(self, model, primary=None, **fields):
        """The id of a new agent that answers from a FakeModel, with no guardrail unless one is asked for."""
        profile = {"provider": self.provider(model), "model": "main", **(primary or {})}
        fields["models"] = {"primary": profile, **fields.get("models", {})}
        return self.post("/api/agents", {"name": unique("Agent"), "guardrails": {"stay_on_topic": False}, **fields})[
            "id"
        ]

    def operator(self, **fields):
        """The email of a new operator, who signs in with PASSWORD."""
        return self.post("/api/operators", {"email": f"{unique('op')}@example.com", "password": PASSWORD, **fields})[
            "email"
        ]

    def chat_token(self, *agents):
        return Api(self.url, self.post("/api/tokens", {"name": "chat", "chat_agents": agents})["token"])

    def conversation(self, agent, end_user_id="user-1", **fields):
        return self.post(f"/api/agents/{agent}/conversations", {"end_user_id": end_user_id, **fields})["id"]

    def say(self, conversation, text, **options):
        return self.post(f"/api/conversations/{conversation}/messages", {"text": text}, **options)

    def open_stream(self, conversation, text, headers=None):
        """Returns once the message is acknowledged."""
        headers = {"Accept": "text/event-stream", **(headers or {})}
        response = self.request(
            "POST", f"/api/conversations/{conversation}/messages", {"text": text}, headers, stream=True
        )
        assert response.ok, response.text
        return response

    def stream(self, conversation, text, headers=None):
        return list(frames(self.open_stream(conversation, text, headers)))

    def follow(self, conversation, after=0):
        path = f"/api/conversations/{conversation}/events?after={after}"
        response = self.request("GET", path, headers={"Accept": "text/event-stream"}, stream=True)
        assert response.ok, response.text
        return response

    def events(self, conversation, type=None):
        events = self.get(f"/api/conversations/{conversation}/events")["results"]
        return [event for event in events if type in (None, event["type"])]

    def transcript(self, conversation):
        return [(m["role"], m["text"]) for m in self.get(f"/api/conversations/{conversation}/messages")["results"]]

    def usage(self, agent):
        """The agent's ledger, oldest first."""
        return self.get(f"/api/agents/{agent}/usage")["results"][::-1]
