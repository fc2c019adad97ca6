"""Telegram as the registry describes it. Nothing here may import aiogram."""

import re
from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from agents.errors import Invalid
from agents.parsing import Input
from channels_app.platforms.registry import Credential, Platform


class TelegramSettings(Input):
    groups: Annotated[
        bool,
        Meta(
            title="Answer in any group",
            description="Otherwise only in direct messages, and in groups that a rule names.",
        ),
    ] = False
    webhook: Annotated[
        bool,
        Meta(title="Use a webhook", description="Instead of long polling. It needs a RETINUE_URL with https."),
    ] = False


def _check_token(credentials: Mapping[str, str]) -> None:
    if not re.fullmatch(r"[0-9]{1,20}:[A-Za-z0-9_-]+", credentials["bot_token"]):
        raise Invalid.field("credentials.bot_token", "Must be a number, a colon and a key, as @BotFather gives it.")


PLATFORM = Platform(
    name="telegram",
    label="Telegram",
    adapter="channels_app.telegram.adapter.TelegramAdapter",
    credentials=(Credential("bot_token", "Bot token", "From @BotFather. It looks like 123456789:AA…"),),
    settings=TelegramSettings,
    default_senders="approved",
    listens=lambda credentials, settings: True,  # with a webhook, the listener registers it and watches over it
    check_credentials=_check_token,
    chat_help="A person's user id, or a group's id, which starts with a minus sign.",
    steps=(
        "In Telegram, send /newbot to @BotFather and answer its questions.",
        "Paste the token that it gives you here.",
        "For groups, also send it /setprivacy and choose Disable, before you add the bot to a group.",
    ),
)
