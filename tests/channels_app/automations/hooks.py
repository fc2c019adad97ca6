"""An automation on a real server, and deliveries to it in the shape of GitHub's release events."""

import hmac
import json
import uuid

import requests

from tests.support.server import eventually

INSTRUCTIONS = "Announce the release in one line."


def release(action="published", *, draft=False, notes="- Export to CSV"):
    repository = "https://github.example/acme/widgets"
    bot = {"login": "release-bot", "id": 7, "type": "Bot"}
    return {
        "action": action,
        "release": {
            "id": 41,
            "html_url": f"{repository}/releases/tag/v1.4.0",
            "author": bot,
            "tag_name": "v1.4.0",
            "target_commitish": "main",
            "name": "Widgets 1.4",
            "draft": draft,
            "prerelease": False,
            "published_at": None if draft else "2026-05-04T10:00:00Z",
            "assets": [],
            "body": notes,
        },
        "repository": {"id": 3, "full_name": "acme/widgets", "private": False, "html_url": repository},
        "sender": bot,
    }


class Hook:
    def __init__(self, api, model, slack, **agent_fields):
        self.api, self.agent = api, api.agent(model, **agent_fields)
        self.connection = slack.connect(api)
        self.rule = api.post("/api/routing-rules", {"connection": self.connection, "agent": self.agent})["id"]
        self.definition = {"name": "Releases", "agent": self.agent, "channel": "C1", "instructions": INSTRUCTIONS}
        made = api.post("/api/automations", {**self.definition, "filters": "release_published"})
        self.path, self.url, self.secret = f"/api/automations/{made['id']}", made["webhook_url"], made["secret"]

    def signature(self, body):
        return f"sha256={hmac.digest(self.secret.encode(), body, 'sha256').hex()}"

    def request(self, body, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        own = {"X-GitHub-Event": "release", "X-GitHub-Delivery": str(uuid.uuid4())}
        own["X-Hub-Signature-256"] = self.signature(body)
        return requests.post(self.url, body, headers=own | (headers or {}), timeout=30)

    def deliver(self, body, headers=None):
        response = self.request(body, headers)
        assert response.status_code == 202, response.text
        return response.json()["run"]

    def ended(self, run):
        def look():
            shown = self.api.get(f"{self.path}/runs/{run}")
            return shown["state"] not in ("queued", "generating", "posting") and shown

        return eventually(look, timeout=60)

    def run(self, body, headers=None):
        return self.ended(self.deliver(body, headers))

    def history(self):
        return self.api.get(f"{self.path}/runs")["results"][::-1]
