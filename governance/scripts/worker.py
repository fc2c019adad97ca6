"""The program that runs scripts: one JSON request a line on standard input, one JSON answer a line back.

It is started by its path and imports nothing of Retinue's. Every run gets a new interpreter.
"""

import json
import os
import re
import resource
import signal
import sys
import threading
import time
from dataclasses import dataclass, replace
from datetime import date
from datetime import time as time_of_day
from functools import cache
from queue import SimpleQueue
from typing import Any

MAX_OUTPUT_CHARACTERS = 10_000
MAX_RESULT_CHARACTERS = 1_000_000
MAX_MESSAGE_CHARACTERS = 1000
TOO_LONG = f"The result is longer than {MAX_RESULT_CHARACTERS:,} characters"


class Failure(Exception):
    def __init__(self, kind: str, message: str = "", line: int | None = None) -> None:
        self.details = {"kind": kind, "message": message[:MAX_MESSAGE_CHARACTERS], "line": line}


@dataclass
class Run:
    language: str
    source: str
    values: str  # a JSON object
    seconds: float
    memory_bytes: int
    check_only: bool
    output: str = ""

    def print(self, text: str) -> None:
        self.output += text[: MAX_OUTPUT_CHARACTERS + 1 - len(self.output)]


@cache
def monty_pool() -> Any:
    from pydantic_monty import Monty

    return Monty(max_processes=1).__enter__()


def run_python(run: Run) -> str:
    from pydantic_monty import MontyCrashedError, MontyRuntimeError, MontySyntaxError

    # A first `return` lets Monty compile without running. A last one keeps a final expression from being the result.
    before = "return\n" if run.check_only else ""
    limits = {"max_memory": run.memory_bytes, "max_feed_duration_secs": run.seconds}
    try:
        with monty_pool().checkout(limits=limits) as session:
            value = session.feed_run(
                f"{before}{run.source}\n\nreturn",
                inputs=json.loads(run.values),
                print_callback=lambda stream, text: run.print(text),
            )
    except (MontyRuntimeError, MontySyntaxError) as error:
        message, frames = error.display("type-msg"), error.traceback()
        kind = "syntax" if run.check_only or isinstance(error, MontySyntaxError) else "error"
        if message.startswith("MemoryError"):
            kind = "memory"
        elif message.startswith("TimeoutError: feed time limit"):
            kind = "time"
        raise Failure(kind, message, frames[-1].line - before.count("\n") if frames else None) from None
    except MontyCrashedError as error:
        raise Failure("time" if error.timed_out else "unavailable", f"The script's process crashed: {error}") from None
    return bounded_json(value)


def bounded_json(value: Any) -> str:
    """Encodes piece by piece, because a small value that holds one list many times over can be a huge text."""
    pieces, size = [], 0
    try:
        for piece in json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=iso_text).iterencode(value):
            pieces.append(piece)
            size += len(piece)
            if size > MAX_RESULT_CHARACTERS:
                raise Failure("result", TOO_LONG)
    except (TypeError, ValueError, RecursionError) as error:
        raise Failure("result", f"The result cannot be written as JSON: {error}") from None
    return "".join(pieces)


def iso_text(value: Any) -> str:
    if isinstance(value, date | time_of_day):
        return value.isoformat()
    raise TypeError(f"it holds a value of the type {getattr(value, 'name', type(value).__name__)}")


# QuickJS gives all code one file name, so the script is told from the harness, and from `eval`, by starting far down.
LINES_ABOVE_SCRIPT = 1000
THROWN_AT = re.compile(r"^    at .* \(<input>:(\d+):\d+\)$", re.MULTILINE)
UNPARSED_AT = re.compile(r"^    at <input>:(\d+):\d+$", re.MULTILINE)
DESTRUCTURING = re.compile(r"^(?=[ \t]*(?:const|let|var)[ \t]*[{\[])", re.MULTILINE)
HARNESS = """(values, maxOutput, maxResult) => {
  const { parse, stringify } = JSON;
  let output = "";
  const show = (value) => {
    if (typeof value !== "object" || value instanceof Error || value instanceof RegExp) return String(value);
    try { return stringify(value); } catch { return String(value); }
  };
  const log = (...parts) => {
    if (output.length <= maxOutput) output += parts.map(show).join(" ").slice(0, maxOutput) + "\\n";
  };
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };
  for (const [name, value] of Object.entries(parse(values))) globalThis["$" + name] = value;
  return (script) => {
    if (!script) return stringify(output);
    const result = script();
    if (result instanceof Promise) throw new TypeError("A script cannot return a promise");
    if (typeof result === "function") throw new TypeError("A script cannot return a function");
    const text = stringify(result) ?? "null";
    return text.length > maxResult ? null : text;
  };
}"""


def run_javascript(run: Run) -> str:
    """QuickJS blames a failed `const {a} = b` on the statement before it. A script has no effects, so it runs again,
    with a statement put at the start of each such line, only to learn the line."""
    deadline = time.monotonic() + run.seconds
    try:
        return evaluate_javascript(run)
    except Failure as failure:
        marked, left = DESTRUCTURING.sub("globalThis; ", run.source), deadline - time.monotonic()
        if failure.details["kind"] == "error" and marked != run.source and left > 0:
            try:
                evaluate_javascript(replace(run, source=marked, seconds=left))
            except Failure as again:
                if again.details["message"] == failure.details["message"]:
                    raise
        raise


def evaluate_javascript(run: Run) -> str:
    import quickjs

    context = quickjs.Context()
    call = context.eval(HARNESS)(run.values, MAX_OUTPUT_CHARACTERS, MAX_RESULT_CHARACTERS)
    context.set_memory_limit(run.memory_bytes)
    context.set_time_limit(run.seconds)
    try:
        compiled = context.compile("\n" * LINES_ABOVE_SCRIPT + f"(function () {{{run.source}\n}})")
    except quickjs.JSException as error:
        raise javascript_failure(str(error), "syntax", UNPARSED_AT) from None
    if run.check_only:
        return "null"
    try:
        result: str | None = call(context.eval_bytecode(compiled))
    except quickjs.JSException as error:
        raise javascript_failure(str(error), "error", THROWN_AT) from None
    finally:
        context.set_memory_limit(-1)
        run.print(json.loads(call(None)))
    if result is None:
        raise Failure("result", TOO_LONG)
    return result


def javascript_failure(report: str, kind: str, frame: re.Pattern[str]) -> Failure:
    message = report.partition("\n    at ")[0].removesuffix("\nundefined").strip()
    if message == "InternalError: interrupted":
        return Failure("time")  # the line that QuickJS gives for this is often a stale one
    if message in ("InternalError: out of memory", "null"):  # null: there was no room left even for the error
        kind = "memory"
    lines = (int(number) - LINES_ABOVE_SCRIPT for number in frame.findall(report))
    return Failure(kind, message, next((line for line in lines if line > 0), None))


ENGINES = {"python": run_python, "javascript": run_javascript}


def answer(run: Run) -> dict[str, Any]:
    try:
        outcome: dict[str, Any] = {"result": ENGINES[run.language](run)}
    except Failure as failure:
        outcome = {"failure": failure.details}
    if len(run.output) > MAX_OUTPUT_CHARACTERS:
        run.output = f"{run.output[:MAX_OUTPUT_CHARACTERS]}\n[cut at {MAX_OUTPUT_CHARACTERS:,} characters]"
    return {**outcome, "output": run.output}


def read_requests(requests: SimpleQueue[bytes]) -> None:
    """Input ends when the server does, however it died. That ends this process and Monty's, even in mid-script."""
    try:
        for line in sys.stdin.buffer:
            requests.put(line)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    os.nice(5)  # busy scripts give way to the server
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ["TZ"] = "UTC0"  # JavaScript's local time, to agree with Monty's
    time.tzset()
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=read_requests, args=(requests,), daemon=True).start()
    while True:
        sys.stdout.write(json.dumps(answer(Run(**json.loads(requests.get())))) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
