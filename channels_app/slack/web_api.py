"""Slack's Web API through its SDK, with every failure as a PlatformError and every Retry-After obeyed."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from agents.patches import Json
from channels_app.platforms.adapter import Link, PlatformError

CALL_SECONDS = 20
SHORT_WAIT_SECONDS = 3  # a post waits this long in its channel's line. For longer, it goes back to the outbox
POST_GAP_SECONDS = 1
PACED_SECONDS = 30  # Slack allows bursts, so a channel's posts are spaced out only for this long after a 429

# The SDK logs whole messages and socket tickets, and its failures are reported from here.
SILENT = logging.Logger("slack_sdk", logging.CRITICAL + 1)

_POST = "chat.postMessage"
_PASSING = {"fatal_error", "internal_error", "request_timeout", "service_unavailable", "team_added_to_org"}
_RATE_LIMITED = {"ratelimited", "rate_limited"}
_ADVICE = {
    "invalid_auth": "The token is wrong.",
    "token_revoked": "Install the app again, and enter its new token.",
    "account_inactive": "The app was removed from the workspace.",
    "not_in_channel": "Invite the bot to the channel.",
    "channel_not_found": "Check the channel's id, and invite the bot to it.",
}


class SlackError(PlatformError):
    code = ""  # Slack's own


def lacking(scopes: str) -> str:
    return f"The Slack app lacks these scopes: {scopes}. Add them under OAuth & Permissions, and reinstall the app."


class WebApi:
    def __init__(self, link: Link) -> None:
        self.session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=CALL_SECONDS, connect=CALL_SECONDS / 2),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self.client = AsyncWebClient(
            link.credentials["bot_token"],
            base_url=link.base_url or AsyncWebClient.BASE_URL,
            session=self.session,
            logger=SILENT,
            retry_handlers=[],  # the default one would send a post again after a dropped connection
        )
        # By method, or for posts by channel, since that is how Slack counts.
        self._held_until: dict[str, float] = {}
        self._paced_until: dict[str, float] = {}
        self._lines: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def is_limited(self, method_or_channel: str) -> bool:
        return self._paced_until.get(method_or_channel, 0) > time.monotonic()

    async def post(self, channel: str, **arguments: Any) -> AsyncSlackResponse:
        async with self._lines[channel]:
            if 0 < (wait := self._wait_for(channel)) <= SHORT_WAIT_SECONDS:
                await asyncio.sleep(wait)
                del self._held_until[channel]
            answer = await self.call(_POST, channel=channel, **arguments)
            if self.is_limited(channel):
                self._held_until[channel] = time.monotonic() + POST_GAP_SECONDS
            return answer

    async def call(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        counted_by = arguments["channel"] if method == _POST else method
        if (wait := self._wait_for(counted_by)) > 0:
            raise SlackError(f"Slack is limiting the rate of {method}.", "busy", retry_after=wait)
        try:
            answer: AsyncSlackResponse = await getattr(self.client, method.replace(".", "_"))(**arguments)
        except SlackApiError as error:
            failure = _failure(method, error.response)
            if failure.retry_after:
                self._held_until[counted_by] = time.monotonic() + failure.retry_after
                self._paced_until[counted_by] = self._held_until[counted_by] + PACED_SECONDS
            raise failure from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise SlackError(f"Slack could not be reached: {error}", "busy") from None
        except (aiohttp.ClientError, OSError, ValueError, AttributeError) as error:  # the last two: not a JSON object
            raise SlackError(f"Slack did not answer {method}: {type(error).__name__} {error}", "unclear") from None
        return answer

    async def pages(self, method: str, field: str, **arguments: Any) -> AsyncIterator[Any]:
        cursor = None
        while True:
            page = await self.call(method, cursor=cursor, limit=200, **arguments)
            for item in page.get(field) or ():
                yield item
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return

    def _wait_for(self, counted_by: str) -> float:
        return self._held_until.get(counted_by, 0) - time.monotonic()


def _failure(method: str, response: Any) -> SlackError:
    """`response` is aiohttp's own if the body could not be read."""
    status = getattr(response, "status_code", None) or response.status
    body: Json = response.data if isinstance(getattr(response, "data", None), dict) else {}
    code = str(body.get("error") or "")
    said = f"Slack answered {method} with {code or f'HTTP {status}'}."
    if status == 429 or code in _RATE_LIMITED:
        asked = response.headers.get("Retry-After", "")
        failure = SlackError(said, "busy", retry_after=max(1, int(asked[:5])) if asked.isdecimal() else 1)
    elif code in _PASSING or status >= 500 or (status == 200 and not code):
        failure = SlackError(said, "unclear")
    else:
        advice = lacking(body.get("needed") or "(not named)") if code == "missing_scope" else _ADVICE.get(code, "")
        failure = SlackError(f"{said} {advice}".strip(), "refused")
    failure.code = code
    return failure
