import random

from agents.providers.messages import Message, ToolCall
from sessions_app.events import Asked, Compacted, Done, Step, ToolRun
from sessions_app.turn.history import read_history


def random_log(rng):
    log = []
    for _ in range(rng.randint(1, 5)):
        turn = len(log) + 1
        entries = [Asked(f"question {turn}")]
        for _ in range(rng.randint(0, 2)):
            calls = [ToolCall(id, "tool", "{}") for id in "abc"[: rng.randint(1, 3)]]
            entries.append(Step(rng.choice(["", "Looking"]), calls))
            for call in calls:
                statuses = ["running", "succeeded"][: rng.randint(0, 2)]
                entries += [ToolRun(call.id, "tool", status, "result") for status in statuses]
        entries.append(rng.choice([Done("completed", "answer"), Done("failed", ""), Done("cancelled", "ans")]))
        log += [(turn, entry) for entry in entries]
    return log


def assert_whole(messages):
    assert messages[0].role == "user"
    owed = []
    for previous, message in zip([Message("assistant"), *messages], messages, strict=False):
        assert (previous.role, message.role) not in {("user", "user"), ("tool", "user")}
        if message.role == "tool":
            assert message.call_id == owed.pop(0)
        else:
            assert not owed
            owed = [call.id for call in message.calls]
    assert not owed


def test_a_log_cut_or_compacted_anywhere_gives_whole_call_and_result_pairs():
    rng = random.Random(1)
    for _ in range(200):
        log = random_log(rng)
        for cut in range(1, len(log) + 1):
            running = log[cut - 1][0]
            history = read_history(log[:cut], running)
            assert_whole(history.messages())
            for exchange in history.exchanges[:-1]:
                compacted = [*log[:cut], (running, Compacted("summary", *exchange.position))]
                messages = read_history(compacted, running).messages()
                assert_whole(messages)
                assert f"question {running}" in str(messages)
                assert f"question {exchange.position[0]}'" not in str(messages)
