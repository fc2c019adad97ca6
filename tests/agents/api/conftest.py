import pytest

from tests.support.rest import Rest


@pytest.fixture
def root(db):
    return Rest.operator("root@example.com", administrator=True)


@pytest.fixture
def agent(root):
    """The path of the agent `support`."""
    return root.agent("Support")
