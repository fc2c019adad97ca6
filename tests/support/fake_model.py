"""A local Chat Completions server that says what a test tells it to.

model = FakeModel().start()
model.script(say(calls=[("a", "current_time", "{}")]), say("It is ", "noon."), fail(503, "Busy"))
"""

from aiohttp import web

from tests.support.fake_server import DROP, FakeServer, fail, raw, say, serve_json, whole

__all__ = ["DROP", "FakeModel", "chunk", "fail", "raw", "say", "whole"]


def chunk(finish=None, **delta):
    return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


class FakeModel(FakeServer):
    prefix = "/v1"

    def routes(self):
        models = [{"id": "fake-large", "context_length": 128_000}, {"id": "fake-small"}]
        return [
            web.post("/v1/chat/completions", self.answer),
            web.get("/v1/models", serve_json({"object": "list", "data": models})),
        ]

    def events(self, reply, body):
        yield chunk(role="assistant", content="")
        if reply.reasoning:
            yield chunk(reasoning_content=reply.reasoning)
        yield from self.paced(reply, lambda text: chunk(content=text))
        for index, (id, name, arguments) in enumerate(reply.calls):
            head = {
                "index": index,
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": arguments[:3]},
            }
            yield chunk(tool_calls=[head])
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": arguments[3:]}}])
        yield chunk(reply.finish or ("tool_calls" if reply.calls else "stop"))
        if reply.usage:
            yield {"choices": [], "usage": {"prompt_tokens": reply.usage[0], "completion_tokens": reply.usage[1]}}
        yield "[DONE]"

    def error_event(self, message):
        return {"error": {"message": message, "code": 502}}
