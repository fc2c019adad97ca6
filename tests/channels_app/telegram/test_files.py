import threading

import pytest
from aiohttp import web

from tests.channels_app.telegram.scene import ANSWER
from tests.support import files
from tests.support.fake_model import say
from tests.support.fake_server import FakeServer
from tests.support.fake_telegram import Refused
from tests.support.judging import Scene as Judging
from tests.support.server import eventually


class FakeTranscriber(FakeServer):
    """It hears the file's own bytes as its words."""

    prefix = "/v1"

    def routes(self):
        return [web.post("/v1/audio/transcriptions", self._transcribe)]

    async def _transcribe(self, request):
        form = await request.post()
        self.requests.append((form["model"], form["file"].filename, request.headers["Authorization"]))
        words = form["file"].file.read().decode()
        if form["model"] == "broken":
            return web.json_response({"error": {"message": "No such model"}}, status=404)
        return web.json_response({"text": words, "usage": {"type": "tokens", "input_tokens": 70, "output_tokens": 7}})


@pytest.fixture
def transcriber():
    fake = FakeTranscriber().start()
    yield fake
    fake.stop()


def voice(bot, words):
    return bot.file(words.encode(), duration=2, mime_type="audio/ogg")


def test_an_album_is_one_message_whose_photos_reach_the_model(scene):
    bot = scene.connect()
    bot.hears("Which is red?", photo=bot.photo(files.image()), media_group_id="a")
    assert scene.ask(photo=bot.photo(files.image(color="blue")), media_group_id="a") == ANSWER
    [heard] = scene.heard()
    assert ("Which is red?" in heard, heard.count("data:image/")) == (True, 2)


def test_the_sender_is_told_of_files_past_the_fifth(scene):
    bot = scene.connect()
    for number in range(6):
        bot.hears(document=bot.file(f"page {number}".encode(), file_name="a.txt"), media_group_id="a")
    assert "only the first 5 files" in scene.sent(2)[0]
    assert ("page 4" in scene.heard()[0], len(bot.downloads)) == (True, 5)


def test_a_photo_goes_through_the_vision_fallback(scene):
    bot = scene.connect(models={"vision_fallback": {"provider": scene.api.provider(scene.model), "model": "eyes"}})
    scene.model.script(say("A red box."))
    assert scene.ask(photo=bot.photo(files.image())) == ANSWER
    assert "data:image/" in scene.heard(0)[0]
    assert "A red box." in scene.heard(1)[0]
    assert "data:image/" not in scene.heard(1)[0]


def test_a_file_that_cannot_be_used_is_explained_and_the_text_still_answered(scene):
    bot = scene.connect()
    large = bot.file(b"", file_name="large.pdf", file_size=11 * 2**20)
    assert scene.ask("Read this", document=large, answers=2) == f"large.pdf is larger than 10 MB.\n{ANSWER}"
    assert "Read this" in scene.heard()[0]
    assert "getFile" not in bot.calls
    understated = bot.file(b"a" * 11 * 2**20, file_name="sly.txt", file_size=5)
    assert scene.ask(document=understated) == "sly.txt is larger than 10 MB."
    assert scene.ask(document=bot.file(bytes(range(256)), file_name="odd.bin")).startswith("odd.bin ")
    assert "could not download gone.txt" in scene.ask(document={"file_id": "gone", "file_name": "gone.txt"})
    assert "not set up to listen" in scene.ask(voice=voice(bot, "hello"))
    assert len(scene.model.requests) == 1


def test_a_retry_stores_and_transcribes_nothing_twice(scene, transcriber):
    bot = scene.connect(models={"transcription": {"provider": scene.api.provider(transcriber), "model": "ears"}})
    done = threading.Event()
    done.set()
    bot.faults["getFile"] += [done, done, Refused(502, "Bad Gateway")]
    bot.hears(document=bot.file(files.pdf("Invoice 42"), file_name="invoice.pdf"), media_group_id="a")
    bot.hears(document=bot.file(b"spoken", file_name="memo.m4a", mime_type="audio/mp4"), media_group_id="a")
    assert scene.ask(document=bot.file(b"Plain notes", file_name="notes.txt"), media_group_id="a") == ANSWER
    assert all(words in scene.heard()[0] for words in ("Invoice 42", "spoken", "Plain notes"))
    assert (bot.calls.count("getFile"), len(bot.downloads), len(transcriber.requests)) == (4, 3, 1)


def test_a_strangers_file_is_never_downloaded(scene):
    bot = scene.connect(senders="approved")
    assert "approved you" in scene.ask("Look", photo=bot.photo(files.image()))
    assert "getFile" not in bot.calls


def test_a_voice_note_is_transcribed_judged_recorded_and_held_to_the_quota(scene, transcriber):
    provider = scene.api.provider(transcriber)
    profile = {"provider": provider, "model": "broken", "fallback": {"provider": provider, "model": "ears"}}
    bot = scene.connect(models={"transcription": profile}, guardrails={"stay_on_topic": False, "rules": ["No fruit"]})
    quota = f"/api/agents/{scene.agent}/quota"
    scene.api.call("PUT", quota, {"limit_tokens": 1_000_000, "period_days": 30})
    judging = Judging(scene.model, {"banana": 1})
    assert scene.ask(voice=voice(bot, "Where is order 7?")) == "Fine."
    assert transcriber.requests[-1] == ("ears", "audio.ogg", "Bearer sk-fake")
    scene.ask(voice=voice(bot, "A banana"))
    assert scene.api.events(scene.conversations()[0], "guardrail")[0]["stage"] == "message"
    assert ("order 7" in judging.agent_read, "banana" in judging.agent_read) == (True, False)
    assert "heard no words" in scene.ask(voice=voice(bot, " "))

    usage = scene.api.usage(scene.agent)
    assert [(row["purpose"], row["input_tokens"]) for row in usage if row["model"] == "ears"] == [
        ("transcription", 70)
    ] * 3
    used = scene.api.get(quota)["used_tokens"]
    assert used == sum(row["input_tokens"] + row["output_tokens"] for row in usage)
    scene.api.call("PUT", quota, {"limit_tokens": used, "period_days": 30})
    assert "reached its token quota" in scene.ask(voice=voice(bot, "More"))
    assert len(bot.downloads) == 3


def test_a_failed_transcription_is_explained_to_the_owner_and_not_the_sender(scene, transcriber):
    bot = scene.connect(models={"transcription": {"provider": scene.api.provider(transcriber), "model": "broken"}})
    told = scene.ask(voice=voice(bot, "hello"))
    assert told == "I could not use voice.ogg. It could not be transcribed. Please type your message."
    eventually(lambda: "No such model" in str(scene.api.get("/api/notifications")))
