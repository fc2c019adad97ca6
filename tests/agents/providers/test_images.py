import base64
import json

import pytest

from agents.providers.estimates import estimate_message
from agents.providers.messages import Message, Picture
from tests.support.fake_server import say
from tests.support.fake_vendors import FAKES

DATA = b"not really an image"
ENCODED = base64.b64encode(DATA).decode()
URL = f"data:image/png;base64,{ENCODED}"
PARTS = {
    "openai-compatible": {"type": "image_url", "image_url": {"url": URL}},
    "openai-responses": {"type": "input_image", "image_url": URL},
    "chatgpt": {"type": "input_image", "image_url": URL},
    "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ENCODED}},
    "google": {"inlineData": {"mimeType": "image/png", "data": ENCODED}},
}
ASKED = Message("user", "What is this?", images=[Picture("image/png", DATA)])


@pytest.mark.parametrize("kind", FAKES)
def test_an_image_reaches_each_kind_of_provider_in_its_own_shape(connect, kind):
    vendor = connect(kind)
    assert vendor.ask(say("A hat."), history=[ASKED]).message.text == "A hat."
    body = vendor.server.requests[-1]
    message = (body.get("messages") or body.get("input") or body["contents"])[-1]
    words, picture = message.get("content") or message["parts"]
    assert words["text"] == "What is this?"
    # Google's JSON takes a field's name in either spelling.
    assert json.loads(json.dumps(picture).replace("mime_type", "mimeType")).items() >= PARTS[kind].items()


def test_an_image_counts_in_an_estimate():
    assert estimate_message(ASKED) > estimate_message(Message("user", ASKED.text)) + 1000
