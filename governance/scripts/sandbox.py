"""Runs an operator's Python or JavaScript with no files, network or environment, and within its limits."""

import asyncio
import json
import re
import time
from dataclasses import dataclass
from typing import Any

import msgspec

from governance.scripts.pool import Busy, Worker, pool
from governance.scripts.settings import Script

WAIT_SECONDS = 30.0  # for a free worker
START_SECONDS = 30.0
GRACE_SECONDS = 0.5  # an engine that stops itself keeps its output and its worker
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class ScriptError(Exception):
    """For operators only: the message can quote the script and what it was given."""

    def __init__(self, message: str, line: int | None = None, *, kind: str = "result", output: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.line = line
        self.kind = kind  # syntax, error, time, memory, result or unavailable
        self.output = output


@dataclass(frozen=True)
class Returned:
    value: Any
    characters: int  # of the value as JSON
    output: str
    seconds: float  # without waiting for a worker or starting one


async def run_script(script: Script, values: Any, *, owner: str = "") -> Returned:
    """Each key of `values` is a global, after a `$` in JavaScript. Workers are shared out fairly between owners."""
    return await _run(script, msgspec.json.encode(values).decode(), owner or script.source, check_only=False)


async def find_syntax_error(script: Script, *, within: float) -> ScriptError | None:
    """Compiles the script and runs none of it. None also when there is no answer within that many seconds."""
    try:
        async with asyncio.timeout(within):
            await _run(script, "{}", "syntax checks", check_only=True)
    except TimeoutError:
        pass
    except ScriptError as error:
        return error if error.kind == "syntax" else None
    return None


async def _run(script: Script, values: str, owner: str, *, check_only: bool) -> Returned:
    request = {
        "language": script.language,
        "source": script.source,
        "values": values,
        "seconds": script.timeout_seconds,
        "memory_bytes": script.memory_mb * 2**20,
        "check_only": check_only,
    }
    try:
        async with pool.worker(owner, patience=WAIT_SECONDS) as worker:
            await _load_engine(worker, request)
            started = time.perf_counter()
            async with asyncio.timeout(script.timeout_seconds + GRACE_SECONDS):
                answer = await worker.ask(request)
    except Busy:
        raise ScriptError(f"Other scripts kept every worker busy for {WAIT_SECONDS:g} s.", kind="unavailable") from None
    except TimeoutError:
        raise _failure(script, kind="time") from None
    except OSError as error:
        raise ScriptError(f"The script's process crashed or could not start: {error}", kind="unavailable") from None
    output = _storable(answer["output"])
    if "failure" in answer:
        raise _failure(script, **answer["failure"], output=output)
    try:
        return Returned(json.loads(answer["result"]), len(answer["result"]), output, time.perf_counter() - started)
    except (RecursionError, ValueError):
        raise ScriptError("The result is nested too deeply, or is not JSON.", output=output) from None


async def _load_engine(worker: Worker, request: dict[str, Any]) -> None:
    """So that a cold start does not use up the script's time."""
    if request["language"] not in worker.languages:
        try:
            async with asyncio.timeout(START_SECONDS):
                await worker.ask({**request, "source": "", "values": "{}"})
        except TimeoutError:
            raise ScriptError(f"No script worker started within {START_SECONDS:g} s.", kind="unavailable") from None
        worker.languages.add(request["language"])


def _failure(script: Script, kind: str, message: str = "", line: int | None = None, output: str = "") -> ScriptError:
    if kind == "time":
        message = f"The script ran past its time limit of {script.timeout_seconds:g} s."
    elif kind == "memory":
        message = f"The script went past its memory limit of {script.memory_mb} MB."
    if line is not None:  # something left open is noticed only after the last line
        line = max(1, min(line, script.source.rstrip().count("\n") + 1))
    return ScriptError(_storable(message) or "The script threw an empty value.", line, kind=kind, output=output)


def _storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)
