"""Sets up each server under test, with a stand-in model and data of its own."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.api import Api
from tests.support.cluster import throwaway_cluster
from tests.support.fake_vendors import FAKES
from tests.support.processes import running, status_of, uv
from tests.support.server import ROOT, free_port

AGENT = "bench"
INSTRUCTIONS = "You answer questions about Acme's products."  # as Agno's agent has
RETINUE = Path(sys.executable).with_name("retinue")
# Both sides run on their defaults, and restart from cached bytecode as an installed program does.
ENV = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("RETINUE_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "PYTHONDONTWRITEBYTECODE"))
}


@dataclass(frozen=True)
class Subject:
    kind: str  # of conversation, in load.KINDS
    url: str
    start: Callable  # a context manager that gives the server's process once it is ready
    token: str | None = None
    other_pids: list[int] = field(default_factory=list)  # their CPU and memory count too


@contextmanager
def stand_in_model(kind="openai-compatible"):
    """Gives its port."""
    port = free_port()
    module = ["tests.bench.model"] if kind == "openai-compatible" else ["tests.support.fake_vendors", kind]
    with running([sys.executable, "-m", *module, port], lambda: status_of(port, "/"), cwd=ROOT):
        yield port


@contextmanager
def agno():
    script = Path(__file__).with_name("agno_peer.py")
    # uv only installs. The server runs without it, and on the same Python as Retinue.
    uv("sync", "--quiet", "--script", script, "--python", os.path.realpath(sys.executable))
    python = uv("python", "find", "--script", script)
    with tempfile.TemporaryDirectory() as folder, stand_in_model() as model_port:
        port = free_port()
        command = [python, script, port, model_port, "agno.sqlite3"]
        yield Subject(
            "agno",
            f"http://127.0.0.1:{port}",
            lambda: running(command, lambda: status_of(port, "/health") == 200, cwd=folder, env=ENV),
        )


@contextmanager
def retinue(variant):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        model_port = stack.enter_context(stand_in_model(variant.provider_kind))
        env, other_pids = ENV | variant.variables | {"RETINUE_DATA_DIR": folder}, []
        if variant.cluster:
            cluster = stack.enter_context(throwaway_cluster())
            env |= cluster.variables
            other_pids += cluster.pids
        options = {"cwd": folder, "env": env}
        token = subprocess.check_output([RETINUE, "token"], text=True, **options).splitlines()[-1]
        if variant.cluster:
            other_pids += [stack.enter_context(running([RETINUE, role], **options)).pid for role in ("worker", "beat")]
        port = free_port()
        url = f"http://127.0.0.1:{port}"

        def start():
            return running([RETINUE, "serve", "--port", port], lambda: status_of(port, "/healthz") == 200, **options)

        # In a process of its own, so that the measured one starts as Agno's does, with its agent in place.
        with start():
            _create_agent(Api(url, token), variant, model_port)
        if variant.through_openai_endpoint:
            yield Subject("openai", f"{url}/v1", start, token, other_pids)
        else:
            yield Subject("retinue", url, start, token, other_pids)


def _create_agent(api, variant, model_port):
    base_url = f"http://127.0.0.1:{model_port}{FAKES[variant.provider_kind].prefix}"
    provider = {"name": "stand-in", "kind": variant.provider_kind, "base_url": base_url, "api_key": "not-a-real-key"}
    api.post("/api/providers", provider)
    models = {"primary": {"provider": "stand-in", "model": "bench"}}
    agent = {"name": AGENT, "instructions": INSTRUCTIONS, "models": models, "guardrails": {"stay_on_topic": False}}
    api.post("/api/agents", agent)
    variant.set_up(api, AGENT)
    if variant.agent:
        api.patch(f"/api/agents/{AGENT}", variant.agent)
