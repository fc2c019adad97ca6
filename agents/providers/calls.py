"""The one way to call a model: retries with back-off, then the fallback, and every attempt in the ledger."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from agents.providers.client import Model, OnText, ignore
from agents.providers.estimates import estimate_message, estimate_request, estimate_text
from agents.providers.ledger import Ledger
from agents.providers.messages import ProviderError, Reply, Request, Tokens

ATTEMPTS = 3
MOST_TOKENS = 10**9  # in one call. A larger figure is a server's fault, and is treated as none
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 20  # a provider that asks for more is not worth a person's wait

# Told of a failure before the next attempt. It must take back the words so far, or raise to give up.
OnRetry = Callable[[Model, ProviderError], Awaitable[None]]
# Asked before each attempt. It may wait, or raise to forbid the call.
Permit = Callable[[Model, Request], Awaitable[None]]


async def call_model(
    model: Model,
    request: Request,
    *,
    purpose: str,
    ledger: Ledger,
    on_text: OnText | None = None,
    on_retry: OnRetry | None = None,
    permit: Permit | None = None,
    attempts: int = ATTEMPTS,
) -> Reply:
    failures = 0
    while True:
        if permit:
            await permit(model, request)
        try:
            return await _attempt(model, request, purpose, ledger, on_text)
        except ProviderError as error:
            failures += 1
            pause = error.retry_after or FIRST_PAUSE_SECONDS * 2 ** (failures - 1) * random.uniform(0.75, 1.25)
            failed = model
            if not error.retryable or failures >= attempts or pause > LONGEST_PAUSE_SECONDS:
                if model.fallback is None or error.code == "context_overflow":
                    raise
                model, failures, pause = model.fallback, 0, 0
            if on_retry:
                await on_retry(failed, error)
            await asyncio.sleep(pause)


async def _attempt(model: Model, request: Request, purpose: str, ledger: Ledger, on_text: OnText | None) -> Reply:
    written: list[str] = []

    def estimate(at_least: int = 0) -> Tokens:
        return Tokens(estimate_request(request), max(at_least, estimate_text("".join(written))), estimated=True)

    try:
        reply = await model.client.complete(model, request, on_text or ignore, written.append)
    except asyncio.CancelledError:
        ledger.charge(purpose, model, estimate())
        raise
    except ProviderError as error:
        ledger.charge(purpose, model, _plausible(error.tokens) or (estimate() if written else Tokens(0, 0)))
        raise
    reply.tokens = _plausible(reply.tokens) or estimate(estimate_message(reply.message))
    ledger.charge(purpose, model, reply.tokens)
    _require_finished(reply, model)
    return reply


def _plausible(tokens: Tokens | None) -> Tokens | None:
    return tokens if tokens and max(tokens.input, tokens.output, tokens.cached) <= MOST_TOKENS else None


def _require_finished(reply: Reply, model: Model) -> None:
    said_nothing = not reply.message.text.strip()
    if reply.truncated and (said_nothing or reply.message.calls):
        raise ProviderError(f"{model.name} reached its output cap before it could answer. Raise max_output_tokens.")
    if said_nothing and not reply.message.calls:
        raise ProviderError(f"{model.name} gave an empty reply.", retryable=True)
