"""Programs that run for the length of a `with` block, and are stopped however it ends."""

import shlex
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager


def unwind_on_signals():
    """Left alone, these signals end Python without running its `finally` blocks."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))


def answers(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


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
