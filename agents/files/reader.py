"""Reads a stranger's file in a process of its own, so that no parser can stall or crash the server."""

import asyncio
import signal
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from agents.errors import Invalid, TooLarge, Unavailable

MAX_FILE_BYTES = 10 * 2**20
MAX_OUTPUT_BYTES = 20 * 2**20
SECONDS = 30
WAIT_SECONDS = 30  # for one of the places
_places = asyncio.Semaphore(2)
_WORKER = str(Path(__file__).with_name("worker.py"))


class FileText(msgspec.Struct, tag="text"):
    media_type: str
    text: str
    truncated: bool = False  # the file goes on


class Image(msgspec.Struct, tag="image"):
    """Upright, scaled down and written anew, as a PNG or a JPEG."""

    media_type: str
    data: bytes
    width: int
    height: int


class _Refused(msgspec.Struct, tag="refused"):
    code: str
    problem: str


class UnreadableFile(Invalid):
    code = "unreadable_file"


def file_too_large(name: str = "The file", max_bytes: int = MAX_FILE_BYTES) -> TooLarge:
    return TooLarge(f"{name} is larger than {max_bytes / 2**20:g} MB.", code="file_too_large")


def require_size(size: int, name: str, max_bytes: int = MAX_FILE_BYTES) -> None:
    if size > max_bytes:
        raise file_too_large(name, max_bytes)
    if size <= 0:
        raise UnreadableFile(f"{name} is empty.", code="empty_file")


async def read_file(data: bytes, name: str, *, max_bytes: int = MAX_FILE_BYTES) -> FileText | Image:
    """The content decides the type. `name` goes into refusals, and only tells one kind of text from another."""
    require_size(len(data), name, max_bytes)
    try:
        await asyncio.wait_for(_places.acquire(), WAIT_SECONDS)
    except TimeoutError:
        raise Unavailable("Too many files are being read. Send this one again.", code="reader_busy") from None
    try:
        answer = await _ask_worker(data, "".join(filter(str.isalnum, Path(name).suffix.lower()[:10])))
    finally:
        _places.release()
    if isinstance(answer, _Refused):
        raise UnreadableFile(f"{name} {answer.problem}", code=answer.code)
    return answer


async def _ask_worker(data: bytes, extension: str) -> FileText | Image | _Refused:
    too_slow = _Refused("file_too_complex", f"takes more than {SECONDS} seconds to read. Send a smaller part of it.")
    pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    command = (sys.executable, "-I", _WORKER, extension, str(SECONDS))
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=nowhere, env={}, cwd="/")
    assert process.stdin
    assert process.stdout
    try:
        async with asyncio.timeout(SECONDS):
            process.stdin.write(data)
            process.stdin.close()
            try:
                output = await process.stdout.readexactly(MAX_OUTPUT_BYTES)
            except asyncio.IncompleteReadError as whole:
                output = whole.partial
                await process.wait()
        answer: FileText | Image | _Refused = msgspec.json.decode(output, type=FileText | Image | _Refused)
    except TimeoutError:
        return too_slow
    except msgspec.DecodeError:
        if process.returncode == -signal.SIGXCPU:
            return too_slow
        return _Refused("file_too_complex", "is damaged, or needs too much memory to read.")
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    return answer
