"""Starts other programs, and stops them however the caller ends."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path


def uv(*arguments, **options):
    """Runs the uv that the Makefile chose, or else the one on PATH, and gives what it printed."""
    program = os.environ.get("UV") or shutil.which("uv") or Path(__file__).parents[2] / ".tools/bin/uv"
    return subprocess.check_output([program, *arguments], text=True, **options).strip()


def unwind_on_signals():
    """Left alone, these signals end Python without running its `finally` blocks."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))


def status_of(port, path):
    """What a GET on this machine answers, or None if nothing does."""
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status
    except OSError:
        return None


@contextmanager
def running(command, ready=lambda: True, stop=signal.SIGTERM, timeout=120, **options):
    """Gives the process once `ready()` is true. Its output is shown if it fails to start, or ends by itself."""
    command = [str(part) for part in command]
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)

        def failure(what):
            log.seek(0)
            return RuntimeError(f"{shlex.join(command)} {what}:\n{log.read()[-4000:]}")

        try:
            deadline = time.monotonic() + timeout
            while not ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise failure("did not start")
                time.sleep(0.01)
            yield process
            if process.poll() is not None:
                raise failure("ended early")
        finally:
            process.send_signal(stop)
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
