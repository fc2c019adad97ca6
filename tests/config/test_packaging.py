"""Retinue as people install it without a checkout: from a wheel, and from a git URL."""

import os
import shutil
import subprocess
import sys

import pytest
import requests

from tests.support.processes import running, status_of, uv
from tests.support.server import ROOT, free_port

pytestmark = [
    pytest.mark.embedded,
    pytest.mark.timeout(600),  # the first run downloads the build tools
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="the packaging tests need a git checkout"),
]


def git(*arguments, cwd):
    # A hook's variables would aim these commands at the real repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env["GIT_CONFIG_GLOBAL"] = os.devnull
    return subprocess.check_output(["git", *arguments], cwd=cwd, env=env, text=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The project as the next commit would have it."""
    folder = tmp_path_factory.mktemp("repository")
    for name in git("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git("init", "--quiet", cwd=folder)
    git("add", ".", cwd=folder)
    git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "-m", "Test", cwd=folder)
    return folder


def wheel_built_from_the_sdist(repository, folder):
    uv("build", "--quiet", "--python", sys.executable, "--out-dir", folder / "dist", cwd=repository)
    return next(folder.glob("dist/*.whl"))


def git_url(repository, folder):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel_built_from_the_sdist, git_url])
def test_an_installed_retinue_serves_its_pages_and_static_files(source, repository, tmp_path):
    # The locked versions, so that another project's release cannot fail this test.
    locked = tmp_path / "locked.txt"
    locked.write_text(uv("export", "--frozen", "--no-hashes", "--no-emit-project", cwd=repository))
    environment = tmp_path / "venv"
    uv("venv", "--quiet", "--python", sys.executable, environment, cwd=tmp_path)
    package = source(repository, tmp_path)
    uv("pip", "install", "--quiet", "--python", environment, "--constraints", locked, package, cwd=tmp_path)

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    serve = [environment / "bin/retinue", "serve", "--port", port]
    env = {"RETINUE_DATA_DIR": str(tmp_path / "data"), "PATH": os.defpath}
    with running(serve, lambda: status_of(port, "/healthz") == 200, cwd=tmp_path, env=env):
        sign_in = requests.get(f"{url}/admin/login/", timeout=60)
        assert sign_in.status_code == 200
        assert 'name="password"' in sign_in.text
        assert status_of(port, "/static/admin/js/core.js") == 200
        static_files = [path for path in (repository / "static").rglob("*") if path.is_file()]
        assert static_files
        for path in static_files:
            served = requests.get(f"{url}/{path.relative_to(repository)}", timeout=60)
            assert served.content == path.read_bytes(), path

    # The sign-in page would render from the admin's own templates too.
    installed = next(environment.glob("lib/*/site-packages/config/templates"))
    assert files_in(installed) == files_in(repository / "templates")


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}
