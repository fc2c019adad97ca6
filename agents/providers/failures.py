"""Turns what went wrong at a provider into a ProviderError that names the cause and holds no secret."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

from agents.providers.messages import ProviderError

_MAX_DETAIL = 600
_OVERFLOW = re.compile(
    r"context[_ ](length|window|size)[_ ]exceeded|exceed_context_size|maximum (context|prompt) length"
    r"|(prompt|input)( \w+)? (is )?too long|exceed\w* .{0,40}context (length|window|size|limit)"
    r"|(longer|greater|larger) than .{0,30}(context (length|size)|model length)|context length (is only|of only)"
    r"|input token count .{0,30}exceeds|reduce the length of the (messages|input)|exceeded model token limit"
    r"|`inputs` tokens \+ `max_new_tokens`|request_too_large|range of input length",
    re.IGNORECASE,
)
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|usage_limit_reached|usage_not_included|billing_(error|hard_limit)")
_CALLERS_FAULT = re.compile(
    r"invalid_(request|prompt|api_key)|authentication|permission|not_found|content_(filter|policy)"
)
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=Bearer )[\w.~+/=-]{16,}|\bsk-[\w*-]{8,}")
_HINTS = {401: "Check its credentials.", 404: "Check the model's name and the base URL, which often ends in /v1."}


class Unauthorized(ProviderError):
    pass


class Failures:
    def __init__(self, provider: str, *secrets: str) -> None:
        self._provider = provider
        # A key of a few letters is a placeholder for a server that checks none, and would match ordinary words.
        self._secrets = [
            form for key in secrets if len(key) > 3 for form in (key, json.dumps(key)[1:-1], quote(key, ""))
        ]

    def refused(self, body: Any, status: int | None = None, headers: Mapping[str, str] | None = None) -> ProviderError:
        """An error that the provider reported: by HTTP status or, with none, inside its stream."""
        error = _innermost(body)
        whole, detail = str(error), self._scrub(_message_of(error))
        said = f"answered HTTP {status}" if status else "reported an error"
        status = status or _status_in(error)
        if status and 300 <= status < 400:
            detail = "redirects are not followed, so give its final address as the base URL"
        message = f"{self._provider} {said}: {detail.rstrip('.') or 'no cause given'}. {_HINTS.get(status or 0, '')}"
        if status == 413 or (status != 429 and _OVERFLOW.search(whole)):
            return ProviderError(message.strip(), code="context_overflow")
        if status == 401:
            return Unauthorized(message.strip())
        passing = status in (408, 409, 425, 429) or status >= 500 if status else not _CALLERS_FAULT.search(whole)
        retryable = passing and not _OUT_OF_CREDIT.search(whole)
        return ProviderError(message.strip(), retryable=retryable, retry_after=_retry_after(headers or {}, whole))

    def broken(self, what: str, *, retryable: bool = True) -> ProviderError:
        return ProviderError(f"{self._provider} {self._scrub(what).rstrip('.')}.", retryable=retryable)

    def connection(self, error: BaseException, *, retryable: bool = True) -> ProviderError:
        cause = str(error) or type(error).__name__
        return self.broken(f"could not be reached, or the connection dropped: {cause}", retryable=retryable)

    def unfinished(self) -> ProviderError:
        return self.broken("ended its stream before the reply was finished")

    def interrupted(self, reason: str) -> ProviderError:
        return self.broken(f"stopped the reply with the reason {reason!r}")

    def filtered(self) -> ProviderError:
        return self.broken("withheld the reply under its content policy", retryable=False)

    def unreadable(self, cause: object) -> ProviderError:
        return self.broken(f"sent an answer that cannot be read, so check its kind and base URL: {cause}")

    def _scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        words = _CREDENTIALS.sub("[secret]", text[: _MAX_DETAIL * 10]).split()
        return "".join(filter(str.isprintable, " ".join(words)))[:_MAX_DETAIL]


def _innermost(body: Any) -> Any:
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
    if isinstance(body, str):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    if isinstance(body, list) and body:
        body = body[0]
    return body["error"] if isinstance(body, dict) and isinstance(body.get("error"), dict) else body


def _message_of(error: Any) -> str:
    if isinstance(error, dict):
        message = next(filter(None, map(error.get, ("message", "error_description", "error", "detail"))), error)
        upstream = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else None  # OpenRouter
        return f"{message}: {upstream}" if upstream else str(message)
    text = str(error or "")
    title = re.search(r"<title>([^<]*)", text, re.IGNORECASE)
    return title[1] if title else text


def _status_in(error: Any) -> int | None:
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else None


def _retry_after(headers: Mapping[str, str], error: str) -> float | None:
    named = {name.lower(): value.strip() for name, value in headers.items()}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", named.get(name, "")):
            return float(named[name]) * unit
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(named.get("retry-after", "")).timestamp() - time.time())
    delay = re.search(r"retryDelay': '([0-9]+(\.[0-9]+)?)s", error)  # Google puts it in the body
    return float(delay[1]) if delay else None
