"""Voice notes as words, by the agent's `transcription` profile and within its quota. Refusals are for the sender."""

import msgspec

from agents.document import Behaviour, get_version
from agents.errors import Conflict, Invalid, Unavailable
from agents.models import Agent
from agents.notifications import notify_owner
from agents.process import database
from agents.process.rate_limits import within
from agents.providers.client import Model
from agents.providers.ledger import Ledger
from agents.providers.messages import ProviderError
from agents.providers.profiles import choose_profile, default_profiles, resolve_model
from governance.quota.counters import PersonalLimit, Spent, reserve, settle
from sessions_app.turn.store import reserved_tokens


def permitted_model(agent: Agent, participant: str) -> Model:
    """Call it inside a transaction. Nothing is reserved, because only a turn can give a reservation back."""
    own = msgspec.convert(get_version(agent).behaviour, Behaviour).models
    profile = choose_profile("transcription", own, default_profiles())
    model = resolve_model(profile) if profile else None
    if model is None:
        raise Conflict("I am not set up to listen to audio. Please type your message.")
    room = reserve(agent.pk, 0, PersonalLimit(participant, lambda: reserved_tokens(agent.pk, participant=participant)))
    if isinstance(room, Spent):
        raise Conflict(room.describe(with_figures=True))
    if room is None:
        raise Unavailable("Running turns have reserved the rest of the quota.")
    return model


async def words_in(audio: bytes, name: str, model: Model, ledger: Ledger, agent: Agent) -> str:
    from agents.providers import transcription  # it imports aiohttp, which is slow

    try:
        return await transcription.transcribe(
            await database.read(transcription.listening_to, audio, name, model), ledger
        )
    except transcription.NoSpeech:
        raise Invalid("I heard no words in it.") from None
    except ProviderError as error:
        await database.write(_tell_owner, agent.pk, error)
        raise Invalid("It could not be transcribed. Please type your message.") from None


def _tell_owner(agent_id: str, error: ProviderError) -> None:
    if within(f"transcription failed {agent_id}", limit=1, seconds=3600):
        notify_owner(agent_id, f"A voice note could not be transcribed. {error}")


def pay(agent_id: str, ledger: Ledger) -> None:
    """Call it inside a transaction."""
    if spent := ledger.store():
        settle(agent_id, spent=spent, released=0)
