"""One bot, connected to one agent whose model always gives the same answer."""

from tests.support.api import unique
from tests.support.fake_model import say
from tests.support.server import eventually

ANSWER = "Noted."


class Scene:
    def __init__(self, deployment, telegram, model):
        self.deployment, self.telegram, self.model = deployment, telegram, model
        self.bot, self.name = telegram.new_bot(), ""
        model.respond = lambda body: say(ANSWER)

    @property
    def server(self):
        return self.deployment.servers[-1]

    @property
    def api(self):
        return self.server.api

    def connect(self, settings=None, senders="anyone", **agent):
        self.agent = self.api.agent(self.model, **{"transparency": {"enabled": False}, **agent})
        connection = {"name": unique("bot"), "platform": "telegram", "base_url": self.telegram.base_url}
        connection |= {"credentials": {"bot_token": self.bot.token}, "settings": settings or {}}
        self.name = self.api.post("/api/connections", connection)["name"]
        self.path = f"/api/connections/{self.name}"
        self.rule = self.api.post(
            "/api/routing-rules", {"connection": self.name, "agent": self.agent, "senders": senders}
        )
        return self.bot

    def sent(self, count):
        """The texts of all the bot's messages, once there are this many."""
        eventually(lambda: len(self.bot.sent) >= count)
        return [message["text"] for message in self.bot.sent]

    def ask(self, text=None, *, answers=1, **fields):
        before = len(self.bot.sent)
        self.bot.hears(text, **fields)
        return "\n".join(self.sent(before + answers)[before:])

    def heard(self, request=-1):
        """What people had said, as the model read it."""
        return [str(each["content"]) for each in self.model.requests[request]["messages"] if each["role"] == "user"]

    @property
    def connection(self):
        return self.api.get(self.path)

    def senders(self):
        return self.api.get(f"/api/agents/{self.agent}/senders")["results"]

    def deliveries(self, state):
        rows = self.api.get(f"/api/deliveries?state={state}")["results"]
        return [row for row in rows if row["connection"] == self.name]

    def conversations(self):
        return [row["id"] for row in self.api.get(f"/api/conversations?agent={self.agent}")["results"]]
