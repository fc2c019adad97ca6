"""A ChatGPT subscription's tokens: getting them with a device code, and keeping them fresh.

pydantic-ai has both, but its sign-in lives in one process's memory and its refresh is not locked across processes.
"""

import asyncio
import base64
import time
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec

from agents.models import Provider
from agents.process import database, sql
from agents.process.loop import spawn
from agents.providers.client import Account
from agents.providers.failures import Failures
from agents.providers.http import fetch_json
from agents.providers.messages import ProviderError
from agents.secrets import decrypt, encrypt

AUTH_URL = "https://auth.openai.com"
DEVICE_CODE_SECONDS = 15 * 60
_CLIENT_ID = "app_EMoamEEZ73f0CkXaXp7hrann"  # the Codex CLI's public client
_EARLY_SECONDS = 60
_CLAIM_SECONDS = 45  # longer than a refresh may take
_POLL_SECONDS = 0.2
_JSON = {"Content-Type": "application/json"}
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class DeviceCode(msgspec.Struct):
    device_auth_id: str
    user_code: str = ""
    usercode: str = ""  # its other spelling
    interval: Annotated[int, msgspec.Meta(ge=0)] = 5

    def __post_init__(self) -> None:
        self.user_code = self.user_code or self.usercode


class Credentials(msgspec.Struct):
    access_token: str
    refresh_token: str
    account_id: str
    expires_at: float | None
    claimed_until: float = 0  # by the database's clock, while a process is refreshing them

    def __repr__(self) -> str:
        return "Credentials(...)"

    def headers(self) -> dict[str, str]:
        bearer = f"Bearer {self.access_token}"
        return {"authorization": bearer, "chatgpt-account-id": self.account_id, "originator": "pydantic-ai"}


class _Approval(msgspec.Struct):
    authorization_code: str
    code_verifier: str


class _Grant(msgspec.Struct):
    access_token: str
    refresh_token: str = ""
    id_token: str = ""
    expires_in: float | None = None


def verification_url() -> str:
    return f"{AUTH_URL}/codex/device"


async def request_device_code() -> DeviceCode:
    url, body = f"{AUTH_URL}/api/accounts/deviceauth/usercode", msgspec.json.encode({"client_id": _CLIENT_ID})
    code: DeviceCode = await fetch_json(url, _JSON, DeviceCode, Failures("OpenAI's sign-in"), body=body)
    return code


async def redeem_device_code(code: DeviceCode) -> Credentials | None:
    """None until the person has approved it."""
    url, failures = f"{AUTH_URL}/api/accounts/deviceauth/token", Failures("OpenAI's sign-in", code.device_auth_id)
    body = msgspec.json.encode({"device_auth_id": code.device_auth_id, "user_code": code.user_code})
    approval = await fetch_json(url, _JSON, _Approval, failures, body=body, pending=(403, 404))
    if approval is None:
        return None
    form = {
        "grant_type": "authorization_code",
        "code": approval.authorization_code,
        "code_verifier": approval.code_verifier,
        "redirect_uri": f"{AUTH_URL}/deviceauth/callback",
    }
    return await _request_tokens(
        form, Failures("OpenAI's sign-in", approval.authorization_code, approval.code_verifier)
    )


def seal(credentials: Credentials) -> str:
    return encrypt(msgspec.json.encode(credentials).decode())


async def fresh_credentials(account: Account, *, rejected: str = "") -> Credentials:
    """Credentials that have not expired, and whose access token is not the `rejected` one."""
    while True:
        stored, credentials, now = await database.read(_load, account)
        expired = credentials.expires_at is not None and credentials.expires_at < time.time() + _EARLY_SECONDS
        if not expired and credentials.access_token != rejected:
            return credentials
        if credentials.claimed_until > now:
            await asyncio.sleep(_POLL_SECONDS)
        # A cancelled turn must not stop it: the old refresh token is spent, and the new one is not yet stored.
        elif renewed := await asyncio.shield(spawn(_refresh(account, stored, credentials, now))):
            return renewed


async def _refresh(account: Account, stored: str, old: Credentials, now: float) -> Credentials | None:
    """None when another process got there first. A refresh token works once, so a claim is stored before its use."""
    claimed = seal(msgspec.structs.replace(old, claimed_until=now + _CLAIM_SECONDS))
    if not await database.write(_swap, account, stored, claimed):
        return None
    failures = Failures(account.name, old.refresh_token, old.access_token)
    try:
        new = await _request_tokens({"grant_type": "refresh_token", "refresh_token": old.refresh_token}, failures, old)
    except ProviderError as error:
        await database.write(_swap, account, claimed, stored)
        if error.retryable:
            raise
        raise ProviderError(f"{error} Sign in to ChatGPT again.") from None
    return new if await database.write(_swap, account, claimed, seal(new)) else None


def _load(account: Account) -> tuple[str, Credentials, float]:
    row = sql.one(
        f"SELECT encrypted_secret, {sql.CLOCK} FROM agents_provider WHERE name = %s AND kind = %s AND base_url = %s",
        account.name,
        account.kind,
        account.base_url,
    )
    if not row or not row[0]:
        raise ProviderError(f"{account.name} is not signed in to ChatGPT.")
    return row[0], msgspec.json.decode(decrypt(row[0]), type=Credentials), float(row[1])


def _swap(account: Account, old: str, new: str) -> bool:
    return bool(Provider.objects.filter(name=account.name, encrypted_secret=old).update(encrypted_secret=new))


async def _request_tokens(form: dict[str, str], failures: Failures, old: Credentials | None = None) -> Credentials:
    body = urlencode(form | {"client_id": _CLIENT_ID}).encode()
    grant: _Grant = await fetch_json(f"{AUTH_URL}/oauth/token", _FORM, _Grant, failures, body=body)
    identity = _claims(grant.id_token)
    identity |= identity.get("https://api.openai.com/auth") or {}
    account_id = identity.get("chatgpt_account_id") or (old.account_id if old else "")
    refresh_token = grant.refresh_token or (old.refresh_token if old else "")
    if not account_id or not refresh_token:
        raise failures.broken("gave no ChatGPT account or no refresh token", retryable=False)
    expires_at = time.time() + grant.expires_in if grant.expires_in else _claims(grant.access_token).get("exp")
    return Credentials(grant.access_token, refresh_token, account_id, expires_at)


def _claims(token: str) -> dict[str, Any]:
    """Not verified: the token came straight from its issuer."""
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="), type=dict[str, Any])
    except (IndexError, ValueError, msgspec.DecodeError):
        return {}
