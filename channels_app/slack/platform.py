"""Slack as the registry knows it. Nothing here imports the SDK."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from anyascii import anyascii
from msgspec import Meta

from agents.errors import Invalid
from agents.parsing import Input
from channels_app.platforms.registry import Credential, Platform

ESSENTIAL_SCOPES = ("chat:write", "users:read")  # to answer at all, and to know whom
HISTORY_SCOPES = ("channels:history", "groups:history", "im:history", "mpim:history")
SCOPES = (
    *ESSENTIAL_SCOPES,
    *HISTORY_SCOPES,
    *("channels:read", "groups:read", "im:read", "mpim:read"),
    *("app_mentions:read", "commands", "files:read", "users:read.email"),
)
EVENTS = ("app_mention", "message.channels", "message.groups", "message.im", "message.mpim", "user_change")

ChannelId = Annotated[str, Meta(pattern=r"^[CG][A-Z0-9]{1,30}\Z")]


class Settings(Input):
    require_mention: Annotated[
        bool, Meta(title="Require @mention", description="In channels. Direct messages never need one.")
    ] = True
    allow_bots: Annotated[
        Literal["none", "dms", "channels", "all"],
        Meta(title="Allow bots", description="Where other bots' messages are answered."),
    ] = "none"
    reply_in_thread: Annotated[
        bool, Meta(title="Reply in thread", description="If off, a channel is one conversation.")
    ] = True
    reply_broadcast: Annotated[
        bool, Meta(title="Reply broadcast", description="Also show a thread's replies in its channel.")
    ] = False
    free_response_channels: Annotated[
        list[ChannelId],
        Meta(title="Free-response channels", description="Ids of channels that need no mention.", max_length=500),
    ] = []


def _check_credentials(credentials: Mapping[str, str]) -> None:
    if "app_token" not in credentials and "signing_secret" not in credentials:
        problem = "Give an app token for Socket Mode, or a signing secret for the Events API."
        raise Invalid.field("credentials.app_token", problem)
    if credentials["bot_token"].startswith(("xapp-", "xoxp-", "xoxe")):
        raise Invalid.field("credentials.bot_token", "Must be the Bot User OAuth Token, which starts with xoxb-.")
    if credentials.get("app_token", "").startswith("xox"):
        raise Invalid.field("credentials.app_token", "Must be an app-level token, which starts with xapp-.")


def _manifest(name: str, webhook_url: str) -> str:
    handle = re.sub(r"[^a-z0-9]+", "-", anyascii(name).lower())[:27].strip("-") or "retinue"
    # Commands are shared by all of a workspace's apps, so this one carries the bot's name.
    command = {"command": f"/{handle}-new", "description": "Start a new conversation"}
    events: dict[str, Any] = {"bot_events": EVENTS}
    if webhook_url:
        command["url"] = events["request_url"] = webhook_url
    manifest = {
        "display_information": {"name": name.strip()[:35] or "Retinue"},
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": handle, "always_online": True},
            "slash_commands": [command],
        },
        "oauth_config": {"scopes": {"bot": sorted(SCOPES)}},
        "settings": {
            "event_subscriptions": events,
            "socket_mode_enabled": not webhook_url,
            "token_rotation_enabled": False,
        },
    }
    return json.dumps(manifest, indent=2, ensure_ascii=False)


PLATFORM = Platform(
    name="slack",
    label="Slack",
    adapter="channels_app.slack.adapter.SlackAdapter",
    credentials=(
        Credential("bot_token", "Bot token", "Under OAuth & Permissions. It starts with xoxb-."),
        Credential("app_token", "App token", "For Socket Mode. It starts with xapp-.", required=False),
        Credential("signing_secret", "Signing secret", "For the Events API, in place of an app token.", required=False),
    ),
    settings=Settings,
    default_senders="members",
    listens=lambda credentials, settings: "app_token" in credentials,
    check_credentials=_check_credentials,
    command_prefix="!",
    chat_help="A channel's id, such as C0123ABCD. It is at the bottom of the channel's details.",
    steps=(
        "At api.slack.com/apps, create an app from a manifest, and paste this one.",
        "Install the app to your workspace, and copy its Bot User OAuth Token.",
        "Under Basic Information, generate an app-level token with the scope connections:write.",
        "Write to the bot, or invite it to a channel and mention it.",
    ),
    manifest=_manifest,
)
