"""The deployment's keys: given in the environment, or made once in the data folder."""

import base64
import contextlib
import os
import tempfile
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured


def load_key(variable: str, path: Path, *, may_generate: bool) -> str:
    if given := os.environ.get(variable):
        return given
    if not path.exists():
        if not may_generate:
            raise ImproperlyConfigured(
                f"all processes of a cluster must share their keys. Set {variable}, "
                "or set RETINUE_DATA_DIR to a lasting folder that they all use."
            )
        _generate(path)
    return path.read_text().strip()


def _generate(path: Path) -> None:
    # A temporary file has mode 600, and linking it lets only one of several starting processes win.
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, contextlib.suppress(FileExistsError):
        draft.write(base64.urlsafe_b64encode(os.urandom(32)))
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)
