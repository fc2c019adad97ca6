"""Installs uv from PyPI as FOLDER/bin/uv. The Makefile runs it where there is no uv on PATH.

python3 install_uv.py FOLDER
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import urllib.request
from importlib.util import find_spec
from pathlib import Path

UV = "uv==0.14.0"
PIP_URL = (
    "https://files.pythonhosted.org/packages/b7/3f/945ef7ab14dc4f9d7f40288d2df998d1837ee0888ec3659c813487572faa"
    "/pip-25.2-py3-none-any.whl"
)
PIP_SHA256 = "6d67a2b4e7f14d8b31b8b52648866fa717f45a1eb70e83002f4331d07e953717"


def pip_arguments(scratch: str) -> list[str]:
    if find_spec("pip"):
        return ["-m", "pip"]
    # Debian's and Ubuntu's Python come with neither pip nor ensurepip, but pip runs straight from its wheel.
    with urllib.request.urlopen(PIP_URL, timeout=120) as response:
        content = response.read()
    if hashlib.sha256(content).hexdigest() != PIP_SHA256:
        sys.exit(f"{PIP_URL} does not have the expected checksum.")
    wheel = Path(scratch, "pip.whl")
    wheel.write_bytes(content)
    return [str(wheel / "pip")]


# pip would warn of harm to the system, or ask for a virtual environment, though it only fills a folder.
os.environ |= {"PIP_ROOT_USER_ACTION": "ignore", "PIP_REQUIRE_VIRTUALENV": "false"}
with tempfile.TemporaryDirectory() as scratch:
    install = ["install", "--quiet", "--upgrade", "--only-binary=:all:", "--target", sys.argv[1], UV]
    if subprocess.call([sys.executable, *pip_arguments(scratch), *install]):
        sys.exit("Could not install uv. Put it on PATH (https://docs.astral.sh/uv/) and try again.")
