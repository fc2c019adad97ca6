import asyncio

import pytest

from agents.errors import Invalid
from agents.process.loop import wait_for
from agents.providers import actions, chatgpt
from agents.providers.client import Account


@pytest.fixture
def vendor(connect):
    return connect("chatgpt")


def test_signing_in_waits_for_approval_and_stores_the_tokens_encrypted(vendor, manager):
    provider = actions.update_provider(vendor.provider, {"api_key": ""}, actor=manager)
    assert "not signed in" in str(vendor.failure())
    vendor.server.approved = False
    started = actions.start_sign_in(provider, actor=manager)
    assert (started["user_code"], started["interval"]) == ("ABCD-1234", 5)
    assert actions.poll_sign_in(provider, {"state": started["state"]}, actor=manager) == {"status": "pending"}
    vendor.server.approved = True
    assert actions.poll_sign_in(provider, {"state": started["state"]}, actor=manager) == {"status": "signed_in"}
    provider.refresh_from_db()
    assert actions.provider_json(provider)["signed_in"]
    assert vendor.server.refresh_token not in provider.encrypted_secret
    assert vendor.ask().message.text == "Hello there."


def test_a_new_address_signs_out_and_ends_a_sign_in(vendor, manager):
    state = actions.start_sign_in(vendor.provider, actor=manager)["state"]
    moved = actions.update_provider(vendor.provider, {"base_url": f"{vendor.server.origin}/other"}, actor=manager)
    assert not moved.encrypted_secret
    for given in (state, "nonsense", "é", vendor.provider.encrypted_secret):
        with pytest.raises(Invalid):
            actions.poll_sign_in(moved, {"state": given}, actor=manager)


def test_many_callers_spend_an_expired_refresh_token_once(vendor):
    """They share nothing but the database, like separate processes."""
    vendor.server.lifetime = 1
    vendor.sign_in()
    vendor.server.lifetime, grants = 3600, vendor.server.grants
    account = Account("vendor", "chatgpt", vendor.server.base_url, "")

    async def together():
        return await asyncio.gather(*(chatgpt.fresh_credentials(account) for _ in range(20)))

    assert {each.access_token for each in wait_for(together())} == {vendor.server.access_token}
    assert vendor.server.grants == grants + 1


def test_a_withdrawn_access_token_is_refreshed(vendor):
    vendor.server.access_token = "another"
    assert vendor.ask().message.text == "Hello there."
    assert vendor.server.grants == 2


def test_a_withdrawn_refresh_token_asks_for_a_new_sign_in(vendor):
    vendor.server.access_token = vendor.server.refresh_token = "another"
    error = vendor.failure()
    assert ("Sign in to ChatGPT again" in str(error), error.retryable) == (True, False)
