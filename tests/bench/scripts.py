"""What a warm pre-processor costs: python -m tests.bench.scripts"""

import os
import statistics
import time

import django
import uvloop

RUNS = 2000


async def measure():
    from governance.preprocessor.examples import EXAMPLES
    from governance.preprocessor.run import ScriptInput, preprocess
    from governance.preprocessor.settings import Preprocessor

    tools = [{"name": f"tool_{number}", "description": "Does a thing. " * 10} for number in range(10)]
    given = ScriptInput("My card is 4111 1111 1111 1111.", {"order": 7}, "Sell hats.\n" * 400, tools, {"plan": "pro"})
    for language, source in EXAMPLES.items():
        script, times = Preprocessor(language=language, source=source), []
        for _ in range(RUNS + 1):
            started = time.perf_counter()
            await preprocess(script, given)
            times.append((time.perf_counter() - started) * 1000)
        cuts = statistics.quantiles(times[1:], n=100)
        print(f"{language}: first {times[0]:.0f} ms, median {cuts[49]:.2f} ms, 99th percentile {cuts[98]:.2f} ms")


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
    django.setup()
    uvloop.run(measure())
