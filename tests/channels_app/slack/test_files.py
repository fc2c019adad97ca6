import pytest
from yarl import URL

from channels_app.slack.files import may_have_token
from tests.channels_app.slack.scene import prompt
from tests.support.fake_slack import FakeSlack
from tests.support.files import image
from tests.support.server import eventually


@pytest.fixture
def elsewhere():
    other = FakeSlack().start()
    yield other
    other.stop()


def share(slack, *files):
    slack.say("q1", "D1", subtype="file_share", files=list(files))
    eventually(lambda: "re q1" in slack.texts("D1"))


def test_documents_and_images_reach_the_model(api, model, slack, agent):
    slack.connect(api, agent)
    shared_channel_file = {"id": slack.add_file("b.txt", b"second note")["id"], "file_access": "check_file_info"}
    picture = slack.add_file("c.png", image(), "image/png")
    share(slack, slack.add_file("a.txt", b"first note"), shared_channel_file, picture)
    assert all(words in prompt(model) for words in ("first note", "second note", "data:image/"))


def test_the_token_goes_to_no_other_host(api, slack, agent, elsewhere):
    slack.connect(api, agent)
    foreign, moved = elsewhere.add_file("a.txt", b"x"), slack.add_file("b.txt", b"x")
    moved["moved_to"] = foreign["url_private"]
    share(slack, foreign, moved)
    assert slack.called("download")
    assert not elsewhere.calls
    assert all(name in " ".join(slack.texts("D1")) for name in ("a.txt", "b.txt"))


def test_a_sign_in_page_is_not_taken_for_the_file(api, model, slack, agent):
    slack.scopes.remove("files:read")
    name = slack.connect(api, agent)
    share(slack, slack.add_file("a.txt", b"a note"))
    assert "Sign in" not in prompt(model)
    assert "files:read" in api.get(f"/api/connections/{name}")["last_error"]


@pytest.mark.parametrize(
    ("address", "trusted"),
    [
        ("https://files.slack.com/files-pri/T1-F1/a.txt", True),
        ("https://gateway.example:8443/file", True),
        ("https://gateway.example/file", False),
        ("http://files.slack.com/a", False),
        ("https://files.slack.com:8443/a", False),
        ("https://files.slack.com.example/a", False),
        ("https://files.slack.com@other.example/a", False),
        ("https://notslack.com/a", False),
        ("/a", False),
    ],
)
def test_which_addresses_are_slacks(address, trusted):
    assert may_have_token(URL(address), "https://gateway.example:8443/api") is trusted
