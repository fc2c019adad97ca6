"""`/hooks/automations/{key}`: where GitHub, or anything else, posts a JSON object."""

import hmac
from urllib.parse import parse_qsl

from django.utils import timezone

from agents.errors import Invalid, NotFound, Unauthenticated
from agents.parsing import parse_json
from agents.process import database
from agents.secrets import decrypt
from channels_app.automations.models import Automation, AutomationRun
from channels_app.automations.runs import MAX_PAYLOAD_BYTES, start_run, too_large
from channels_app.streaming.exchange import Exchange


async def receive_delivery(exchange: Exchange, key: str) -> None:
    automation = await database.read(lambda: Automation.objects.filter(webhook_key=key).first())
    if automation is None:
        raise NotFound("There is no such webhook.")
    if len(body := await exchange.body()) > MAX_PAYLOAD_BYTES:
        raise too_large()
    _authenticate(exchange, body, decrypt(automation.encrypted_secret).encode())
    event = _header(exchange, "X-GitHub-Event", "X-Event", limit=100)
    if event == "ping":
        await database.write(Automation.objects.filter(pk=automation.pk).update, pinged_at=timezone.now())
        await exchange.answer(200, {"state": "pong"})
        return
    delivery_id = _header(exchange, "X-GitHub-Delivery", "Idempotency-Key", limit=200)
    payload, trigger = parse_json(_json_in(body)), AutomationRun.Trigger.WEBHOOK
    run, repeat = await database.write(start_run, automation.pk, payload, trigger, event=event, delivery_id=delivery_id)
    await exchange.answer(202, {"run": run.pk, "duplicate": repeat, "filtered": bool(run.mismatch)})


def _authenticate(exchange: Exchange, body: bytes, secret: bytes) -> None:
    signature = f"sha256={hmac.digest(secret, body, 'sha256').hex()}".encode()
    signed = hmac.compare_digest(exchange.header(b"x-hub-signature-256").encode(), signature)
    scheme, _, token = exchange.header(b"authorization").partition(" ")
    if not (signed or (scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), secret))):
        raise Unauthenticated("Sign the body in X-Hub-Signature-256, or send the secret as a bearer token.")


def _header(exchange: Exchange, *names: str, limit: int) -> str:
    for name in names:
        if value := exchange.header(name.lower().encode()):
            if len(value) > limit or not value.isprintable():
                raise Invalid.field(name, f"Must be at most {limit} printable characters.")
            return value
    return ""


def _json_in(body: bytes) -> bytes:
    """By its start and not its content type, since `curl -d` calls JSON a form too."""
    if not body.startswith(b"payload="):
        return body
    return dict(parse_qsl(body.decode("latin-1"), encoding="latin-1")).get("payload", "").encode("latin-1")
