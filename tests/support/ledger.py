"""Model calls that cost what a test says, stored as a turn stores them."""

from agents.models import Usage
from agents.providers.ledger import Ledger
from agents.providers.messages import Tokens
from agents.providers.profiles import ModelChoice, resolve_model
from governance.quota.counters import settle


def spend(agent_id, input, output=0, *, purpose="chat", model="main", conversation_id="", at=None):
    """Needs a provider named `demo`."""
    ledger = Ledger(agent_id, conversation_id)
    ledger.charge(purpose, resolve_model(ModelChoice("demo", model)), Tokens(input, output))
    settle(agent_id, spent=ledger.store(), released=0)
    if at:
        Usage.objects.filter(pk=Usage.objects.latest("pk").pk).update(created_at=at)
