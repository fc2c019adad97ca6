"""A stand-in for an OpenAI-compatible model that costs almost nothing, so a benchmark times the server under test.

    python -m tests.bench.model PORT

The newest "chunks=N gap_ms=G" in a request sets the reply: N chunks ("w0 ", "w1 ", ...), G ms apart.
As a guardrail judge it passes everything at once.
It listens on 127.0.0.1 only and needs only the standard library.
"""

import asyncio
import json
import re
import sys
from functools import cache

SHAPE = re.compile(rb"chunks=(\d+) gap_ms=(\d+)")
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
BASE = {"id": "chatcmpl-bench", "created": 1, "model": "bench"}


def reply_text(chunks: int) -> str:
    return "".join(f"w{i} " for i in range(chunks))


def usage(chunks: int) -> dict[str, int]:
    return {"prompt_tokens": 100, "completion_tokens": chunks, "total_tokens": 100 + chunks}


def frame(data: str) -> bytes:
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


def chunk(choices: list[dict[str, object]], **extra: object) -> bytes:
    return frame(json.dumps({**BASE, "object": "chat.completion.chunk", "choices": choices, **extra}))


VERDICT = chunk([{"index": 0, "delta": {"content": '{"violated": null}'}, "finish_reason": None}])


@cache
def frames(chunks: int) -> tuple[list[bytes], bytes]:
    deltas = [{"content": f"w{i} ", **({} if i else {"role": "assistant"})} for i in range(chunks)]
    body = [chunk([{"index": 0, "delta": delta, "finish_reason": None}]) for delta in deltas]
    stop = chunk([{"index": 0, "delta": {}, "finish_reason": "stop"}])
    return body, stop + chunk([], usage=usage(chunks)) + frame("[DONE]") + b"0\r\n\r\n"


def whole(payload: object) -> bytes:
    body = json.dumps(payload).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)


async def answer(body: bytes, writer: asyncio.StreamWriter) -> None:
    chunks, gap_ms = map(int, (SHAPE.findall(body) or [(3, 0)])[-1])
    if not re.search(rb'"stream": *true', body):
        message = {"role": "assistant", "content": reply_text(chunks)}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        writer.write(whole({**BASE, "object": "chat.completion", "choices": choices, "usage": usage(chunks)}))
        return
    if b'"guardrail_verdict"' in body:
        writer.write(STREAM_HEAD + VERDICT + frames(0)[1])
        return
    pieces, tail = frames(chunks)
    loop = asyncio.get_running_loop()
    start = loop.time()
    writer.write(STREAM_HEAD)
    for i, piece in enumerate(pieces):
        if gap_ms and i:
            await asyncio.sleep(start + i * gap_ms / 1000 - loop.time())
        if writer.is_closing():
            return
        writer.write(piece)
    writer.write(tail)


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            if length := LENGTH.search(head):
                body = await reader.readexactly(int(length[1]))
            if head.startswith(b"POST") and length:
                await answer(body, writer)
            else:
                writer.write(whole({"object": "list", "data": [{"id": "bench", "object": "model"}]}))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main(port: int) -> None:
    async with await asyncio.start_server(serve, "127.0.0.1", port, backlog=4096) as server:
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
