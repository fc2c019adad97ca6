from contextlib import nullcontext

import pytest

from tests.channels_app.automations.hooks import Hook
from tests.support.fake_slack import FakeSlack
from tests.support.processes import running
from tests.support.server import CLUSTER, ROOT


@pytest.fixture
def slack():
    fake = FakeSlack().start()
    yield fake
    fake.stop()


@pytest.fixture(scope="module")
def _worker(server):
    """It ends with the module, or it would take the tasks of other deployments, which share its broker."""
    command, env = server.deployment.command("worker"), server.deployment.env
    with running(command, lambda: True, env=env, cwd=ROOT) if CLUSTER else nullcontext():
        yield


@pytest.fixture
def new_hook(api, model, slack, _worker):
    return lambda **agent_fields: Hook(api, model, slack, **agent_fields)


@pytest.fixture
def hook(new_hook):
    return new_hook()
