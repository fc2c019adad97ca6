"""A small real model behind llama.cpp's server, prepared once in a cache folder."""

import os
import shutil
import subprocess
from pathlib import Path

import platformdirs
import pytest

from tests.support.processes import running, status_of, uv
from tests.support.server import free_port

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("RETINUE_MODEL_CACHE") or platformdirs.user_cache_path("retinue") / "real-model").resolve()


def llama_server():
    if on_path := shutil.which("llama-server"):
        return on_path
    cached = CACHE / "llama/bin/llama-server"
    if not cached.exists():
        if not shutil.which("micromamba"):
            pytest.exit("Put llama.cpp's llama-server on PATH, or micromamba, which can install it.", returncode=1)
        create = ["micromamba", "create", "--yes", "--prefix", CACHE / "llama"]
        subprocess.run([*create, "--override-channels", "--channel", "conda-forge", "llama.cpp=*=cpu*"], check=True)
    return cached


def weights():
    cached = CACHE / "smol.gguf"
    if not cached.exists():
        print(f"\nDownloading the model (720 MB) and writing {cached}")
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = cached.with_suffix(".partial")
        uv("run", "--script", HERE / "small_model.py", unfinished)
        unfinished.rename(cached)
    return cached


@pytest.fixture(scope="session")
def real_model():
    """The base URL of its Chat Completions API."""
    port = free_port()
    command = [llama_server(), "--model", weights(), "--alias", "smol", "--host", "127.0.0.1", "--port", port]
    command += ["--offline", "--ctx-size", 4096, "--parallel", 1, "--chat-template-file", HERE / "smollm2-tools.jinja"]
    with running(command, lambda: status_of(port, "/health") == 200):
        yield f"http://127.0.0.1:{port}/v1"
