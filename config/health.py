"""`GET /healthz`. It is outside Django, since probes call it by an address that is not an allowed host."""

from django.db import Error

from agents.errors import Refusal, Unavailable
from agents.process import database, sql
from channels_app.streaming.exchange import Exchange
from sessions_app.turn.runner import runner


async def report_health(exchange: Exchange) -> None:
    try:
        runner.require_open()
        await database.read(sql.one, "SELECT 1")
    except Error:
        await exchange.answer(503, Unavailable("The database did not answer.").as_json())
    except Refusal as refusal:
        await exchange.answer(503, refusal.as_json())
    else:
        await exchange.answer(200, {"status": "ok"})
