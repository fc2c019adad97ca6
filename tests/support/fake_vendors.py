"""Local servers that speak the Responses, Anthropic and Gemini protocols, scripted like FakeModel.

For a benchmark, `python -m tests.support.fake_vendors KIND PORT` prints a base URL and serves replies shaped by the
newest "chunks=N gap_ms=G" in each request.
"""

import base64
import json
import re
import sys
import threading

from aiohttp import web

from tests.support.fake_model import FakeModel
from tests.support.fake_server import FakeServer, say, serve_json

SIGNATURE = base64.b64encode(b"signed reasoning").decode()


class _NamedEvents(FakeServer):
    def frame(self, payload):
        return f"event: {payload['type']}\n".encode() + super().frame(payload)


class FakeResponses(_NamedEvents):
    prefix = "/v1"

    def routes(self):
        models = {"data": [{"id": "fake-large"}, {"id": "fake-small"}]}
        return [web.post("/v1/responses", self.answer), web.get("/v1/models", serve_json(models))]

    def error_event(self, message):
        return {"type": "error", "code": "server_error", "message": message, "param": None}

    def events(self, reply, body):
        for number, event in enumerate(self._events(reply, body)):
            yield event | {"sequence_number": number} if isinstance(event, dict) else event

    def _events(self, reply, body):
        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "output": []}
        yield {"type": "response.created", "response": response | {"status": "in_progress"}}
        output = []

        def item(stage, **fields):
            event = {"type": f"response.output_item.{stage}", "output_index": len(output), "item": fields}
            output.extend([fields] if stage == "done" else [])
            return event

        if reply.reasoning:
            yield item("added", type="reasoning", id="rs_1", summary=[], encrypted_content="incomplete")
            where = {"item_id": "rs_1", "output_index": 0, "summary_index": 0}
            yield {
                "type": "response.reasoning_summary_part.added",
                "part": {"type": "summary_text", "text": ""},
            } | where
            yield {"type": "response.reasoning_summary_text.delta", "delta": reply.reasoning} | where
            summary = [{"type": "summary_text", "text": reply.reasoning}]
            yield item("done", type="reasoning", id="rs_1", summary=summary, encrypted_content=SIGNATURE)
        if reply.chunks:
            message = {"type": "message", "id": "msg_1", "role": "assistant"}
            yield item("added", **message, status="in_progress", content=[])
            where = {"item_id": "msg_1", "output_index": len(output), "content_index": 0, "logprobs": []}
            yield from self.paced(reply, lambda text: {"type": "response.output_text.delta", "delta": text} | where)
            text = "".join(chunk for chunk in reply.chunks if isinstance(chunk, str))
            content = [{"type": "output_text", "text": text, "annotations": []}]
            yield item("done", **message, status="completed", content=content)
        for number, (id, name, arguments) in enumerate(reply.calls):
            call = {"type": "function_call", "id": f"fc_{number}", "call_id": id, "name": name}
            yield item("added", **call, arguments="")
            where = {"item_id": call["id"], "output_index": len(output)}
            yield {"type": "response.function_call_arguments.delta", "delta": arguments} | where
            yield item("done", **call, arguments=arguments)
        response |= {"status": "completed", "output": output}
        if reply.finish:
            reason = {"length": "max_output_tokens"}.get(reply.finish, reply.finish)
            response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        if reply.usage:
            response["usage"] = {
                "input_tokens": reply.usage[0],
                "input_tokens_details": {"cached_tokens": reply.usage[0] // 2},
                "output_tokens": reply.usage[1],
                "output_tokens_details": {"reasoning_tokens": reply.usage[1] // 2},
                "total_tokens": sum(reply.usage),
            }
        yield {"type": f"response.{response['status']}", "response": response}


class FakeChatGpt(FakeResponses):
    """Also its sign-in service, at `origin`. A refresh token works once."""

    def reset(self):
        super().reset()
        self.approved = False
        self.grants = 0
        self.lifetime = 3600
        self.access_token = self.refresh_token = None

    def routes(self):
        code = {"device_auth_id": "device-1", "user_code": "ABCD-1234", "interval": "5"}
        models = {"models": [{"slug": "fake-large", "context_window": 272_000}, {"slug": "fake-small"}]}
        return [
            web.post("/v1/responses", self._answer_if_signed_in),
            web.get("/v1/models", serve_json(models)),
            web.post("/api/accounts/deviceauth/usercode", serve_json(code)),
            web.post("/api/accounts/deviceauth/token", self._poll),
            web.post("/oauth/token", self._grant),
        ]

    async def _answer_if_signed_in(self, request):
        given = request.headers.get("authorization"), request.headers.get("chatgpt-account-id")
        if given != (f"Bearer {self.access_token}", "account-1"):
            return web.json_response({"detail": "Unauthorized"}, status=401)
        return await self.answer(request)

    async def _poll(self, request):
        if not self.approved or await request.json() != {"device_auth_id": "device-1", "user_code": "ABCD-1234"}:
            return web.json_response({}, status=403)
        return web.json_response({"authorization_code": "code-1", "code_verifier": "verifier-1"})

    async def _grant(self, request):
        form = await request.post()
        if form["grant_type"] == "refresh_token":
            valid = form["refresh_token"] == self.refresh_token
        else:
            valid = (form["code"], form["code_verifier"]) == ("code-1", "verifier-1")
        if not valid:
            return web.json_response({"error": {"message": "Used.", "code": "refresh_token_reused"}}, status=401)
        self.grants += 1
        self.access_token, self.refresh_token = f"access-token-{self.grants}", f"refresh-token-{self.grants}"
        claims = json.dumps({"https://api.openai.com/auth": {"chatgpt_account_id": "account-1"}})
        id_token = f"head.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.signature"
        tokens = {"access_token": self.access_token, "refresh_token": self.refresh_token, "id_token": id_token}
        return web.json_response(tokens | {"expires_in": self.lifetime})


class FakeAnthropic(_NamedEvents):
    def routes(self):
        models = {"data": [{"id": "fake-large", "max_input_tokens": 200_000}, {"id": "fake-small"}]}
        return [web.post("/v1/messages", self.answer), web.get("/v1/models", serve_json(models))]

    def error_event(self, message):
        return {"type": "error", "error": {"type": "overloaded_error", "message": message}}

    def events(self, reply, body):
        given, written = reply.usage or (0, 0)
        usage = {"cache_read_input_tokens": given // 2, "cache_creation_input_tokens": given // 4}
        usage |= {"input_tokens": given - sum(usage.values()), "output_tokens": min(written, 1)}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        yield {"type": "message_start", "message": message | {"usage": usage}}
        blocks = []
        if reply.reasoning:
            thought = {"type": "thinking_delta", "thinking": reply.reasoning}
            signature = {"type": "signature_delta", "signature": SIGNATURE}
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, [thought, signature]))
            blocks.append(({"type": "redacted_thinking", "data": "redacted"}, []))
        if reply.chunks:
            deltas = self.paced(reply, lambda text: {"type": "text_delta", "text": text})
            blocks.append(({"type": "text", "text": ""}, deltas))
        for id, name, arguments in reply.calls:
            deltas = [{"type": "input_json_delta", "partial_json": arguments}]
            blocks.append(({"type": "tool_use", "id": id, "name": name, "input": {}}, deltas))
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta} if type(delta) is dict else delta
            yield {"type": "content_block_stop", "index": index}
        reason = {"length": "max_tokens", "content_filter": "refusal"}.get(reply.finish, reply.finish)
        stop = {"stop_reason": reason or ("tool_use" if reply.calls else "end_turn")}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": written}}
        yield {"type": "message_stop"}


class FakeGoogle(FakeServer):
    def routes(self):
        models = [
            {"name": "models/fake-large", "inputTokenLimit": 1_048_576},
            {"name": "models/fake-small", "supportedGenerationMethods": ["generateContent"]},
            {"name": "models/fake-embedding", "supportedGenerationMethods": ["embedContent"]},
        ]
        return [
            web.post("/v1beta/models/{model}:streamGenerateContent", self.answer),
            web.get("/v1beta/models", serve_json({"models": models})),
        ]

    def error_event(self, message):
        return {"error": {"code": 503, "status": "UNAVAILABLE", "message": message}}

    def events(self, reply, body):
        def chunk(*parts, **candidate):
            return {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **candidate}]}

        if reply.reasoning:
            yield chunk({"text": reply.reasoning, "thought": True})
        yield from self.paced(reply, lambda text: chunk({"text": text}))
        for number, (id, name, arguments) in enumerate(reply.calls):
            signature = {"thoughtSignature": SIGNATURE} if reply.reasoning and not number else {}
            yield chunk({"functionCall": {"id": id, "name": name, "args": json.loads(arguments)}} | signature)
        reason = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}.get(reply.finish, reply.finish)
        last = chunk({"text": ""}, finishReason=reason or "STOP")
        if reply.usage:
            given, written = reply.usage
            last["usageMetadata"] = {
                "promptTokenCount": given,
                "cachedContentTokenCount": given // 2,
                "thoughtsTokenCount": written // 2,
                "candidatesTokenCount": written - written // 2,
                "totalTokenCount": given + written,
            }
        yield last


FAKES = {
    "openai-compatible": FakeModel,
    "openai-responses": FakeResponses,
    "anthropic": FakeAnthropic,
    "google": FakeGoogle,
    "chatgpt": FakeChatGpt,
}


def shaped_reply(body):
    chunks, gap_ms = map(int, (re.findall(r"chunks=(\d+) gap_ms=(\d+)", json.dumps(body)) or [(3, 0)])[-1])
    return say(*(f"w{number} " for number in range(chunks)), gap=gap_ms / 1000, usage=(100, chunks))


if __name__ == "__main__":
    server = FAKES[sys.argv[1]]().start(int(sys.argv[2]))
    server.respond = shaped_reply
    print(server.base_url, flush=True)
    threading.Event().wait()
