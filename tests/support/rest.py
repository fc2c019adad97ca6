"""The REST API through Django's test client, for tests that need a database but no turn."""

import json

from django.test import Client
from django.utils import timezone

from agents.models import Person
from agents.people.access import Actor
from agents.people.tokens import authenticate, create_token
from sessions_app.conversations import start_conversation
from sessions_app.models import Conversation, Event


class Rest:
    def __init__(self, token=None, email=None):
        self.token, self.email = token, email

    @classmethod
    def operator(cls, email, *, administrator=False):
        person = Person.objects.create(email=email, is_staff=True, is_superuser=administrator)
        return cls(create_token({"name": "test"}, actor=Actor.of(person, "command"))[1], email)

    @property
    def actor(self):
        return authenticate(f"Bearer {self.token}")

    def request(self, method, path, body=None, *, raw=None, content_type="application/json", headers=None):
        headers = {**({"Authorization": f"Bearer {self.token}"} if self.token else {}), **(headers or {})}
        data = raw or ("" if body is None else json.dumps(body))
        return Client().generic(method, path, data, content_type, headers=headers)

    def call(self, method, path, body=None, **options):
        """The JSON of a call that must succeed."""
        response = self.request(method, path, body, **options)
        assert response.status_code < 300, f"{method} {path}: {response.status_code} {response.content}"
        return response.json() if response.content else None

    def refusal(self, method, path, body=None, **options):
        """The status, code and named fields of a call that must fail."""
        response = self.request(method, path, body, **options)
        assert response.status_code >= 400, f"{method} {path}: {response.status_code} {response.content}"
        error = response.json()["error"]
        assert error["message"]
        return response.status_code, error["code"], *error.get("fields", ())

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body=None):
        return self.call("POST", path, body)

    def patch(self, path, body):
        return self.call("PATCH", path, body)

    def rows(self, path):
        """Every page's results."""
        rows = []
        while path:
            page = self.get(path)
            rows, path = rows + page["results"], page["next"]
        return rows

    def column(self, path, name):
        return [row[name] for row in self.rows(path)]

    def agent(self, name="Support", **fields):
        """The path of a new agent."""
        return f"/api/agents/{self.post('/api/agents', {'name': name, **fields})['id']}"

    def colleague(self, email, agent, *roles):
        """A new operator with these roles on the agent at this path."""
        colleague = Rest.operator(email)
        self.call("PUT", f"{agent}/roles/{email}", {"roles": roles})
        return colleague

    def chat_token(self, *agents):
        return Rest(self.post("/api/tokens", {"name": "site", "chat_agents": agents})["token"])

    def stored_conversation(self, agent_id, *log, channel="api", end_user_id="user-1", **columns):
        """The id of a conversation whose log is these (turn, entry) pairs."""
        id = start_conversation(agent_id, actor=self.actor, channel=channel, end_user_id=end_user_id).id
        Conversation.objects.filter(pk=id).update(last_seq=len(log), **columns)
        Event.objects.bulk_create(
            Event(conversation_id=id, seq=seq, turn=turn, data=entry, created_at=timezone.now())
            for seq, (turn, entry) in enumerate(log, 1)
        )
        return id
