from tests.agents.api.conftest import agent, root  # noqa: F401
