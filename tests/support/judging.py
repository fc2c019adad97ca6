"""Makes a FakeModel play both the agent and its guardrail judge."""

import json
import re

from tests.support.fake_model import say


def is_judge(body):
    return body.get("response_format", {}).get("json_schema", {}).get("name") == "guardrail_verdict"


def judged(body):
    """The stage of a judge's request, and what it is asked to judge."""
    found = re.search(r'source="(\w+) to judge">\n(.*)\n</untrusted>', body["messages"][-1]["content"], re.DOTALL)
    return found[1], found[2]


def verdict(rule, **options):
    return say(json.dumps({"violated": rule}), **options)


class Scene:
    """The judge finds rule N broken where a word of `breaks` maps to N. The agent gives `replies` in turn."""

    def __init__(self, model, breaks=None, replies=(), usage=(10, 5)):
        self.model, self.breaks, self.replies, self.usage = model, breaks or {}, list(replies), usage
        model.respond = self._respond

    def _respond(self, body):
        if is_judge(body):
            subject = judged(body)[1]
            return verdict(
                next((rule for word, rule in self.breaks.items() if word in subject), None), usage=self.usage
            )
        return self.replies.pop(0) if self.replies else say("Fine.", usage=self.usage)

    @property
    def checks(self):
        return [judged(body) for body in self.model.requests if is_judge(body)]

    @property
    def agent_requests(self):
        return [body for body in self.model.requests if not is_judge(body)]

    @property
    def agent_read(self):
        return json.dumps(self.agent_requests, ensure_ascii=False)
