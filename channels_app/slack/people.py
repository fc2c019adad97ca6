"""Who a Slack user is to the workspace."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from agents.patches import Json
from channels_app.platforms.adapter import PlatformError, SenderFacts, Standing
from channels_app.slack.web_api import SlackError, WebApi

MAX_NAMES_AT_ONCE = 20
NAMES_SECONDS = 2
NAMES_LIFETIME_SECONDS = 3600


class People:
    def __init__(self, api: WebApi, identity: Json) -> None:
        self._api, self._identity = api, identity
        self._names: dict[str, str] = {}
        self._names_since = time.monotonic()

    async def facts(self, user_id: str) -> SenderFacts:
        try:
            user = (await self._api.call("users.info", user=user_id)).get("user")
        except SlackError as error:
            if error.code not in ("user_not_found", "user_not_visible"):
                raise
            user = None
        if not user:
            return SenderFacts("stranger")
        profile, standing = user.get("profile") or {}, self._standing(user)
        name = profile.get("display_name") or profile.get("real_name") or user.get("real_name") or user.get("name")
        self._names[user_id] = name = name or user_id
        # Another organization can confirm any address that it likes.
        vouched = standing in ("member", "guest") and user.get("is_email_confirmed")
        return SenderFacts(standing, name, (profile.get("email") or "") if vouched else "")

    def _standing(self, user: Json) -> Standing:
        team, enterprise = self._identity["team_id"], self._identity["enterprise_id"]
        sibling = enterprise and (user.get("enterprise_user") or user).get("enterprise_id") == enterprise
        if user.get("deleted"):
            return "deactivated"
        if user.get("is_stranger") or not (sibling or (user.get("team_id") or team) == team):
            return "stranger"
        if user.get("is_bot"):
            return "bot"
        return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else "member"

    async def names(self, user_ids: Iterable[str]) -> dict[str, str]:
        """Those that can be had quickly."""
        if time.monotonic() - self._names_since > NAMES_LIFETIME_SECONDS:
            self._names, self._names_since = {}, time.monotonic()

        async def learn(user_id: str) -> None:
            with suppress(PlatformError, TimeoutError):
                async with asyncio.timeout(NAMES_SECONDS):
                    await self.facts(user_id)

        unknown = [user_id for user_id in dict.fromkeys(user_ids) if user_id not in self._names]
        await asyncio.gather(*map(learn, unknown[:MAX_NAMES_AT_ONCE]))
        return self._names
