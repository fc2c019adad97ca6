import pytest

from tests.support.rest import Rest


@pytest.fixture
def root(db):
    """An administrator who owns the agent `support`."""
    root = Rest.operator("root@example.com", administrator=True)
    root.post("/api/providers", {"name": "demo", "kind": "demo"})
    root.agent("Support")
    return root
