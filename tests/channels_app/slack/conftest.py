import pytest

from tests.channels_app.slack.scene import echoing_agent
from tests.support.fake_slack import FakeSlack


@pytest.fixture
def slack():
    fake = FakeSlack().start()
    yield fake
    fake.stop()


@pytest.fixture
def agent(api, model):
    """Its replies come with no disclosure, and say what they answer."""
    return echoing_agent(api, model)
