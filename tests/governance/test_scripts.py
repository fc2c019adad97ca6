import asyncio
import os
import subprocess
import sys
from datetime import UTC, datetime

import psutil
import pytest

from governance.scripts import pool as pool_module
from governance.scripts import sandbox
from governance.scripts.pool import MAX_WORKERS, Pool
from governance.scripts.sandbox import ScriptError, find_syntax_error, run_script
from governance.scripts.settings import Script
from tests.support.server import ROOT, eventually

PY, JS = "python", "javascript"
ENDLESS = {PY: "while True: pass", JS: "while (true) {}"}
both = pytest.mark.parametrize("language", [PY, JS])


async def run(language, source, values=None, owner="", **limits):
    return await run_script(Script(language=language, source=source, **limits), values or {}, owner=owner)


async def failure(language, source, **limits):
    with pytest.raises(ScriptError) as raised:
        await run(language, source, **limits)
    return raised.value


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]


async def until(look):
    return await asyncio.to_thread(eventually, look)


@pytest.fixture
def workers(monkeypatch):
    """Gives the test a pool of its own, and a way to list that pool's processes."""
    pool, others = Pool(), set(psutil.Process().children(recursive=True))
    monkeypatch.setattr(sandbox, "pool", pool)
    yield lambda: alive(set(psutil.Process().children(recursive=True)) - others)
    while worker := pool._idle_worker():
        worker.kill()


@pytest.mark.parametrize(
    ("language", "source"),
    [
        (PY, "import json, re\nprint('n', n)\nreturn [json.loads(json.dumps(n)), re.findall(r'\\d+', text), text]"),
        (JS, "console.log('n', $n)\nreturn [JSON.parse(JSON.stringify($n)), $text.match(/\\d+/g), $text] // done"),
    ],
)
async def test_a_script_reads_values_and_has_json_and_regular_expressions(language, source):
    text = "研 12 😀\n\"'`${x}\\ 7"
    returned = await run(language, source, {"n": 3, "text": text})
    assert (returned.value, returned.output) == ([3, ["12", "7"], text], "n 3\n")


@pytest.mark.parametrize(
    ("language", "source"),
    [(PY, "from datetime import datetime, timezone\nreturn datetime.now(timezone.utc)"), (JS, "return new Date()")],
)
async def test_a_script_knows_the_time_and_can_return_it(language, source):
    before = datetime.now(UTC).replace(microsecond=0)
    told = datetime.fromisoformat((await run(language, source)).value)
    assert before <= told <= datetime.now(UTC)


@both
async def test_a_last_expression_is_not_a_result(language):
    assert (await run(language, "[1, 2]")).value is None


@pytest.mark.parametrize(
    ("language", "source", "line", "words"),
    [
        (PY, "missing", 1, "NameError"),
        (PY, "def f():\n    return 1 / 0\n\nf()", 2, "ZeroDivisionError"),
        (PY, "x = 1\r\n\r\nraise ValueError('No plan')", 3, "No plan"),
        (PY, "import json\njson.loads('\\n\\n\\n{')", 2, "JSONDecodeError"),
        (PY, "x = 1\nraise TimeoutError('mine')", 2, "mine"),
        (JS, "missing", 1, "ReferenceError"),
        (JS, "function f(a) {\n  return a.x\n}\nf()", 2, "TypeError"),
        (JS, "let x\r\n\r\nthrow new Error('No plan')", 3, "No plan"),
        (JS, "let x\nJSON.parse('\\n'.repeat(2000) + '{')", 2, "SyntaxError"),
        (JS, "let x\nlet y\neval('missing')", 3, "ReferenceError"),
        (JS, "let x = {}\nx.a = 1\nlet y = x.b.c\nreturn y", 3, "TypeError"),
        (JS, "let x\nfor (const each of x) {}\nreturn 1", 2, "TypeError"),
        (JS, "let x = null\nlet y = 1\nconst { a } = x\nreturn a", 3, "TypeError"),
        (JS, "let x\nif (!x) {\n  const [a] = x\n}", 3, "TypeError"),
        (JS, "throw 'plain'", None, "plain"),
        (JS, "return Promise.resolve(1)", None, "promise"),
    ],
)
async def test_an_error_names_its_line(language, source, line, words):
    error = await failure(language, source)
    assert (error.kind, error.line) == ("error", line)
    assert words in error.message


@pytest.mark.parametrize(
    ("language", "source", "line"),
    [
        (PY, "x = = 1\ny = 2", 1),
        (PY, "x = 1\nif x\n    pass\ny = 2", 2),
        (PY, "x = 1\ny = [1,\n", 2),
        (PY, "x = 1\ndef f():\n    yield 1", 3),
        (JS, "let = = 1\nlet y", 1),
        (JS, "let x\nlet y = ;\nlet z", 2),
        (JS, "let x\nif (x) {\n", 2),
    ],
)
async def test_a_syntax_error_is_found_on_its_line(language, source, line):
    found = await find_syntax_error(Script(language=language, source=source), within=60)
    assert found.line == (await failure(language, source)).line == line


@both
async def test_a_syntax_check_runs_nothing(language):
    script = Script(language=language, source=f"missing()\n{ENDLESS[language]}")
    assert await find_syntax_error(script, within=60) is None


@pytest.mark.parametrize(
    ("language", "source"),
    [
        (PY, "return open(path).read()"),
        (PY, "open(path, 'w').write('changed')"),
        (PY, "from pathlib import Path\nreturn Path(path).read_text()"),
        (PY, "import os\nreturn dict(os.environ)"),
        (PY, "import socket"),
        (PY, "import subprocess"),
        (JS, "return require('fs').readFileSync($path)"),
        (JS, "return std.loadFile($path)"),
        (JS, "return process.env"),
        (JS, "return fetch.name"),
    ],
)
async def test_there_are_no_files_network_or_environment(language, source, tmp_path):
    file = tmp_path / "note"
    file.write_text("private")
    assert (await failure(language, source, values={"path": str(file)})).kind == "error"
    assert file.read_text() == "private"


@pytest.mark.parametrize(
    ("language", "source"),
    [
        *ENDLESS.items(),
        (PY, "while True:\n    try:\n        while True: pass\n    except BaseException: pass"),
        (PY, "import time\ntime.sleep(9)"),
        (PY, "while True: print('x' * 1000)"),
        (PY, "return sum(range(10**15))"),
        (JS, "while (true) try { while (true) {} } catch {}"),
        (JS, "/(a+)+$/.test('a'.repeat(60) + 'b')"),
        (JS, "while (true) console.log('x'.repeat(1000))"),
        (JS, "return { toJSON() { while (true) {} } }"),
        (JS, "Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)"),
    ],
)
async def test_the_time_limit_holds(language, source):
    error = await failure(language, source, timeout_seconds=0.1)
    assert error.message == "The script ran past its time limit of 0.1 s."
    assert len(error.output) < 11_000


async def test_a_catastrophic_python_pattern_ends():
    source = "import re\nreturn re.match(r'(a+)+$', 'a' * 60 + 'b') is None"
    assert (await run(PY, source)).value is True


@pytest.mark.parametrize(
    ("language", "source"),
    [
        (PY, "x = 'a' * 10**10"),
        (PY, "x = 10 ** 10**9"),
        (PY, "x = []\nwhile True: x.append('a' * 1000 + str(len(x)))"),
        (PY, "x = 'a'\nwhile True: x += x"),
        (PY, "x = list(range(10**9))"),
        (JS, "'a'.repeat(1e9)"),
        (JS, "new Uint8Array(1e9)"),
        (JS, "const x = []\nwhile (true) x.push({ a: [x.length] })"),
        (JS, "globalThis.x = null\nwhile (true) x = { x }"),
    ],
)
async def test_the_memory_limit_holds(language, source):
    assert (await failure(language, source, memory_mb=8)).message == "The script went past its memory limit of 8 MB."


@pytest.mark.parametrize(
    ("language", "source"), [(PY, "return len('a' * 20_000_000)"), (JS, "return 'a'.repeat(2e7).length")]
)
async def test_the_memory_limit_is_each_runs_own(language, source):
    assert (await failure(language, source, memory_mb=8)).kind == "memory"
    assert (await run(language, source)).value == 20_000_000


@pytest.mark.parametrize(
    ("language", "source", "words"),
    [
        (PY, "def f(): f()\nf()", "RecursionError"),
        (PY, "x = []\nfor _ in range(100_000): x = [x]\nreturn x", "JSON"),
        (PY, "x = ['a']\nfor _ in range(25): x = [x, x]\nreturn x", "longer than"),
        (PY, "return 'a' * 5_000_000", "longer than"),
        (PY, "return 10 ** 5000", "JSON"),
        (PY, "return {1, 2}", "type set"),
        (PY, "return float('nan')", "JSON"),
        (PY, "raise ValueError('a\\0' * 100_000)", "a\ufffda"),
        (JS, "function f() { f() }\nf()", "call stack"),
        (JS, "let x = []\nfor (let i = 0; i < 1e5; i++) x = [x]\nreturn x", "stack"),
        (JS, "return 'a'.repeat(5e6)", "longer than"),
        (JS, "return 2n ** 10n ** 9n", "too large"),
        (JS, "const x = {}\nx.x = x\nreturn x", "circular"),
        (JS, "throw new Error('half \\ud800')", "half \ufffd"),
        (JS, "return '😀'.repeat(2e6)", "longer than"),
        (JS, "return 'a' + '😀'.repeat(2e6)", "longer than"),
    ],
)
async def test_what_is_too_deep_too_large_or_not_json_fails_with_a_short_reason(language, source, words):
    error = await failure(language, source)
    assert words in error.message
    assert len(error.message) <= 1000


@pytest.mark.parametrize(
    ("language", "source"),
    [
        (PY, "for _ in range(5000): print('\\0line')\nmissing"),
        (JS, "for (let i = 0; i < 5000; i++) console.log('\\0line')\nmissing"),
    ],
)
async def test_output_is_capped_and_survives_a_failure(language, source):
    output = (await failure(language, source)).output
    assert output.startswith("\ufffdline\n")
    assert output[10_000:] == "\n[cut at 10,000 characters]"


async def test_nothing_passes_from_one_run_to_the_next():
    await run(PY, "left = 1", {"given": 1})
    await run(JS, "globalThis.left = 1; Object.prototype.also = 1", {"given": 1})
    assert ["NameError" in (await failure(PY, name)).message for name in ("left", "given")] == [True, True]
    assert (await run(JS, "return [typeof left, typeof $given, typeof {}.also]")).value == ["undefined"] * 3


async def test_one_bare_worker_starts_on_first_use_and_is_kept(workers):
    assert workers() == []
    await run(JS, "return 1")
    [worker] = workers()
    await failure(JS, "missing")
    await run(JS, "return 2")
    assert workers() == [worker]
    assert worker.environ() == {}


async def test_an_idle_worker_ends(workers, monkeypatch):
    monkeypatch.setattr(pool_module, "IDLE_SECONDS", 0.05)
    await run(PY, "return 1")
    started = workers()
    assert len(started) == 2  # with Monty's
    await until(lambda: not alive(started))


@both
async def test_a_cancel_kills_the_worker(workers, language):
    await run(language, "return 1")
    started = workers()
    task = asyncio.create_task(run(language, ENDLESS[language], timeout_seconds=60))
    await asyncio.sleep(0.05)
    task.cancel()
    await until(lambda: not alive(started))
    assert (await run(language, "return 2")).value == 2


@both
async def test_a_killed_worker_fails_one_script_at_most(workers, language):
    await run(language, "return 1")
    task = asyncio.create_task(failure(language, ENDLESS[language]))
    await asyncio.sleep(0.05)
    min(workers(), key=lambda process: process.ppid() != os.getpid()).kill()
    assert (await task).kind == "unavailable"
    await until(lambda: not workers())
    await run(language, "return 1")
    for process in workers():
        process.kill()
    await until(lambda: not workers())
    await asyncio.sleep(0.05)
    assert (await run(language, "return 2")).value == 2


async def test_slow_scripts_of_two_owners_leave_room_for_a_third(workers):
    slow = [asyncio.create_task(run(JS, ENDLESS[JS], owner=owner, timeout_seconds=60)) for owner in "ab" * 20]
    await asyncio.sleep(0)
    assert (await run(JS, "return 1", owner="c")).value == 1
    assert not any(task.done() for task in slow)
    assert len(workers()) <= MAX_WORKERS
    for task in slow:
        task.cancel()
    await asyncio.wait(slow)
    assert (await run(JS, "return 1", owner="a")).value == 1


async def test_a_script_that_gets_no_worker_says_so(workers, monkeypatch):
    monkeypatch.setattr(pool_module, "MAX_WORKERS", 1)
    monkeypatch.setattr(sandbox, "WAIT_SECONDS", 0.05)
    slow = asyncio.create_task(run(JS, ENDLESS[JS], timeout_seconds=60))
    await asyncio.sleep(0)
    assert "busy" in (await failure(JS, "return 1")).message
    slow.cancel()
    await asyncio.wait([slow])


async def test_many_scripts_at_once_each_get_their_own_answer(workers):
    runs = [run(JS, "return $n", {"n": n}, owner=str(n % 3)) for n in range(200)]
    assert [returned.value for returned in await asyncio.gather(*runs)] == list(range(200))


SERVER = """
import asyncio, sys, {loop}
from governance.scripts.sandbox import run_script
from governance.scripts.settings import Script

async def main():
    print((await run_script(Script(language=sys.argv[1], source="return 42"), {{}})).value, flush=True)
    await run_script(Script(language=sys.argv[1], source=sys.argv[2], timeout_seconds=60), {{}})

{loop}.run(main())
"""


@both
@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_workers_end_with_a_server_that_is_killed_in_mid_script(loop, language):
    command = [sys.executable, "-c", SERVER.format(loop=loop), language, ENDLESS[language]]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline() == b"42\n"
            started = psutil.Process(server.pid).children(recursive=True)
            idle = sum(process.cpu_times().user for process in started)
            eventually(lambda: sum(process.cpu_times().user for process in started) > idle + 0.03)
        finally:
            server.kill()
    eventually(lambda: not alive(started))
