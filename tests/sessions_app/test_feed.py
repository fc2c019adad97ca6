import random
from datetime import UTC, datetime

from sessions_app.events import Asked, Done, Logged
from sessions_app.live import feed as feed_module
from sessions_app.live.feed import Feed
from sessions_app.live.signals import Delta
from sessions_app.reading import Access


def conversation_news(rng):
    """All that a few turns publish, with replies that start again now and then."""
    now, seq = datetime.now(UTC), 0
    for _ in range(rng.randint(1, 3)):
        turn = seq = seq + 1
        yield Logged(seq, turn, Asked("question"), now)
        for attempt in range(rng.randint(1, 3)):
            text = ""
            for number in range(rng.randint(1, 6)):
                yield Delta(turn, (1, attempt), len(text), word := f"{attempt}.{number} ")
                text += word
        seq += 1
        yield Logged(seq, turn, Done("completed", text + "end"), now)


def assert_words_are_right(frames):
    shown = ""
    for frame in frames:
        if frame["type"] == "delta":
            assert frame["offset"] == len(shown)
            shown += frame["text"]
            words = shown.removesuffix("end").split()
            assert words == [f"{words[0][0]}.{number}" for number in range(len(words))]
        elif frame["type"] in ("reset", "done"):
            assert frame["type"] == "reset" or shown in ("", frame["text"])
            shown = ""


async def test_a_reader_is_never_shown_wrong_words_whatever_the_hub_loses_or_repeats(monkeypatch):
    rng = random.Random(7)
    log = []

    async def read(_progress, conversation_id, after):
        return 0, 0, log[after:]

    monkeypatch.setattr(feed_module.database, "read", read)
    for _ in range(300):
        log.clear()
        published, frames = [], []
        feed = Feed("c", Access("visitor:1", "agent", True, False), authorize=None, after=0)

        async def drain(feed=feed, frames=frames):
            while feed._inbox:
                await feed._handle(feed._inbox.popleft(), frames)

        for news in conversation_news(rng):
            published.append(news)
            if isinstance(news, Logged):
                log.append(news)
            if rng.random() < 0.7:
                feed.hear(news)
            if rng.random() < 0.2:
                feed.hear(rng.choice(published))
            if rng.random() < 0.7:
                await drain()
        feed.catch_up()
        await drain()

        assert [frame["seq"] for frame in frames if "seq" in frame] == [logged.seq for logged in log]
        assert_words_are_right(frames)
