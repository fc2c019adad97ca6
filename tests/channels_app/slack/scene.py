"""What the Slack tests share."""

import re

from tests.support.fake_model import say
from tests.support.fake_slack import BOT
from tests.support.server import eventually

AT = f"<@{BOT}>"


def echoing_agent(api, model, **fields):
    """It gives no disclosure, and answers a message that holds "q7" with "re q7"."""
    model.respond = lambda body: say("re " + (re.findall(r"\bq\d+\b", str(body["messages"][-1])) or ["none"])[0])
    return api.agent(model, **{"transparency": {"enabled": False}, **fields})


def sees(slack, texts, channel="C1", thread=...):
    try:
        eventually(lambda: slack.texts(channel, thread) == texts, timeout=20)
    except AssertionError:
        assert slack.texts(channel, thread) == texts


def prompt(model, position=-1):
    return "\n".join(str(message["content"]) for message in model.requests[position]["messages"][1:])


def conversations(api, agent):
    return [each["id"] for each in api.get(f"/api/agents/{agent}/conversations")["results"]]


def deliveries(api, agent, state):
    listed = api.get(f"/api/deliveries?state={state}")["results"]
    return [each for each in listed if each["agent"] == agent]
