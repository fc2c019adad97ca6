import pytest

from tests.support.fake_model import FakeModel
from tests.support.server import Deployment

pytest_plugins = ["tests.support.browser", "tests.support.modes"]


@pytest.fixture
def model():
    fake = FakeModel()
    fake.start()
    yield fake
    fake.stop()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real server for all the tests that neither stop it nor change the deployment's settings."""
    shared = Deployment(tmp_path_factory.mktemp("shared"))
    yield shared.serve()
    shared.close()


@pytest.fixture
def api(server):
    return server.api


@pytest.fixture
def deployment(tmp_path):
    """A deployment of the test's own, with no process yet."""
    own = Deployment(tmp_path, RETINUE_LEASE_SECONDS="2")
    yield own
    own.close()
