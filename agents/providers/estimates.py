"""Token counts without a tokenizer, for when a provider gives none or has not been asked yet."""

import msgspec

from agents.providers.messages import Message, Request

BYTES_PER_TOKEN = 3  # errs high: English takes about four, and code and Chinese about three
IMAGE_TOKENS = 1600  # about what most models count for the largest that is sent
_FRAMING_TOKENS = 4  # what a chat template puts around a message


def estimate_text(text: str) -> int:
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def estimate_message(message: Message) -> int:
    calls = sum(estimate_text(call.name + call.arguments) + _FRAMING_TOKENS for call in message.calls)
    return estimate_text(message.text) + calls + IMAGE_TOKENS * len(message.images) + _FRAMING_TOKENS


def estimate_request(request: Request) -> int:
    tools = len(msgspec.json.encode(request.tools)) // BYTES_PER_TOKEN
    return estimate_text(request.system) + tools + sum(map(estimate_message, request.messages))


def split_by_tokens(text: str, tokens: int, *, overlap: float = 0) -> list[str]:
    """Pieces of about `tokens` each. `overlap` is the share of a piece that the next one repeats."""
    size, pieces = tokens * BYTES_PER_TOKEN, []
    while True:
        pieces.append(piece := text[:size].encode()[:size].decode(errors="ignore"))
        if len(piece) == len(text):
            return pieces
        text = text[len(piece) - int(overlap * len(piece)) :]
