import random

import pytest

from channels_app.telegram.pace import Pace


@pytest.mark.parametrize("seed", range(5))
def test_no_limit_is_passed_and_the_wait_that_is_named_is_enough(seed):
    chance, now, sent = random.Random(seed), 0.0, []
    pace = Pace(lambda: now)
    for _ in range(600):
        chat = chance.choice([-1, -1, 1, chance.randrange(2, 999)] if seed % 2 else range(2, 999))
        if wait := pace.take_message(str(chat), group=chat < 0):
            now += wait + 1e-6
            assert pace.take_message(str(chat), group=chat < 0) == 0
        sent.append((now, chat))
    for chats, count, seconds in (({1}, 3, 3), ({-1}, 3, 3), ({-1}, 20, 60), (range(-1, 999), 30, 1)):
        times = [at for at, chat in sent if chat in chats]
        assert all(later - at >= seconds for at, later in zip(times, times[count:], strict=False))


def test_progress_leaves_room_for_replies_and_stops_where_telegram_said_to_wait():
    pace = Pace(lambda: 0)
    pace.hold("1", 5)
    assert not pace.take_progress("1")
    assert pace.take_message("1", group=False) == 5
    assert sum(pace.take_progress(str(chat)) for chat in range(2, 99)) == 15
    assert pace.take_message("2", group=False) == 0
