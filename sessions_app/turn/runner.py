"""Runs this process's turns, keeps their leases alive, and takes over those that other processes dropped."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass

from django.conf import settings
from django.db import InterfaceError, OperationalError

from agents.errors import LeaseLost, Unavailable
from agents.process import database
from agents.process.loop import process_loop, spawn
from agents.providers.messages import ProviderError
from sessions_app.events import Done
from sessions_app.live.hub import hub
from sessions_app.live.signals import Cancel
from sessions_app.turn import leases
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.pipeline import answer
from sessions_app.turn.state import Turn
from sessions_app.turn.store import Claim

logger = logging.getLogger(__name__)

SWEEP_BATCH = 200
OFFER_WAIT_SECONDS = 3
OFFER_POLL_SECONDS = 0.1
_DATABASE_AWAY = (OperationalError, InterfaceError)


@dataclass(slots=True)
class _Running:
    turn: Turn
    task: asyncio.Task[None]


class Runner:
    def __init__(self) -> None:
        self.draining = False
        self._running: dict[str, _Running] = {}
        self._keeper: asyncio.Task[None] | None = None
        self._offer_expected = asyncio.Event()
        self._expecting_until = 0.0

    def open(self) -> None:
        hub.on_cancel = self.cancel
        self._keeper = spawn(self._keep_forever())

    def require_open(self) -> None:
        if self.draining:
            raise Unavailable("The server is shutting down. Send this again.", code="shutting_down")

    def expect_offer(self) -> None:
        """From any thread. Sweeps often for a moment, since a worker is about to call `leases.offer_message`."""
        if self._keeper:
            self._expecting_until = time.monotonic() + OFFER_WAIT_SECONDS
            process_loop().call_soon_threadsafe(self._offer_expected.set)

    def start(self, claim: Claim) -> None:
        if stalled := self._running.get(claim.head.id):
            stalled.turn.abandon()
        turn = Turn(claim)
        self._running[claim.head.id] = _Running(turn, spawn(self._run(turn)))

    def cancel(self, cancel: Cancel) -> None:
        running = self._running.get(cancel.conversation_id)
        if running and running.turn.head.answered_turn == cancel.answered_turn:
            running.turn.cancel()

    async def drain(self) -> None:
        """Lets running turns end. Those that take too long are handed back, for the next process to go on with."""
        self.draining = True
        await database.write(lambda: None)  # behind the messages that were being admitted
        deadline = asyncio.get_running_loop().time() + settings.DRAIN_SECONDS
        while self._running and (left := deadline - asyncio.get_running_loop().time()) > 0:
            await asyncio.wait([running.task for running in self._running.values()], timeout=left)
        if self._keeper:
            self._keeper.cancel()
        if held := self._leases():
            for running in self._running.values():
                running.turn.abandon()
                running.task.cancel()
            await database.write(leases.hand_back_leases, held)

    async def _run(self, turn: Turn) -> None:
        following = None
        try:
            following = await turn.finish(await _outcome(turn))
        except LeaseLost:
            logger.warning("Conversation %s was taken over or deleted during a turn", turn.head.id)
        except Exception:
            logger.exception("A turn of conversation %s was dropped. It goes on when its lease ends", turn.head.id)
        finally:
            turn.draft.close()
            if (running := self._running.get(turn.head.id)) and running.turn is turn:
                del self._running[turn.head.id]
        if following:
            self.start(following)

    def _leases(self) -> list[tuple[str, int]]:
        return [(id_, running.turn.head.lease_epoch) for id_, running in self._running.items()]

    async def _keep_forever(self) -> None:
        while True:
            try:
                await self._renew()
                if not self.draining:
                    await self._sweep()
            except _DATABASE_AWAY as error:
                logger.warning("Leases were not renewed: %s", error)
            except Exception:
                logger.exception("Keeping leases failed")
            await self._rest()

    async def _rest(self) -> None:
        self._offer_expected.clear()
        if time.monotonic() > self._expecting_until:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(settings.LEASE_SECONDS / 4, 5)):
                    await self._offer_expected.wait()
        else:
            await asyncio.sleep(OFFER_POLL_SECONDS)

    async def _renew(self) -> None:
        if not (held := self._leases()):
            return
        renewed = await database.write(leases.renew_leases, held)
        for conversation_id, epoch in held:
            running = self._running.get(conversation_id)
            if conversation_id not in renewed:
                if running and running.turn.head.lease_epoch == epoch:
                    running.turn.abandon()
            elif (answered_turn := renewed[conversation_id]) is not None:
                self.cancel(Cancel(conversation_id, answered_turn))  # in case the hub lost it

    async def _sweep(self) -> None:
        dropped = await database.read(leases.dropped_conversations, SWEEP_BATCH)
        for failure in await asyncio.gather(*map(self._take_over, dropped), return_exceptions=True):
            if failure:
                logger.error("A dropped turn could not be taken over", exc_info=failure)

    async def _take_over(self, conversation_id: str) -> None:
        if taken := await database.write(leases.take_over, conversation_id):
            logged, claim = taken
            self.start(claim)
            for recovered in logged:
                hub.publish(conversation_id, recovered)


async def _outcome(turn: Turn) -> Done:
    try:
        with turn.interruptible():
            return await answer(turn)
    except asyncio.CancelledError:
        if turn.abandoned or not turn.cancel_requested:
            raise
        return Done("cancelled", turn.draft.text, code="cancelled", closing_offset=len(turn.opening))
    except TurnEnded as ended:
        end = ended
    except ProviderError as error:
        # If the provider refused the message itself, it would refuse every later request that held it.
        turn.accepted &= error.retryable or bool(turn.steps)
        end = TurnEnded(error.code, str(error))
    except (LeaseLost, *_DATABASE_AWAY):
        raise
    except Exception as error:
        logger.exception("A turn of conversation %s broke", turn.head.id)
        end = TurnEnded("internal_error", f"Retinue broke with {type(error).__name__}. The server's log has more.")
    done = Done(end.status, end.text, code=end.code, notice=end.notice, error=end.error, quota=end.quota)
    done.closing_offset = len(turn.opening) if end.text.startswith(turn.opening) else 0
    return done


runner = Runner()
