from contextlib import ExitStack, suppress
from socket import create_connection

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.channels_app.web.conftest import Socket

SHOP = "https://shop.test"


class Guest(Socket):
    """A socket after its hello. `greeting` is the `ready` frame, or the error."""

    def __init__(self, connection, hello):
        super().__init__(connection)
        with suppress(ConnectionClosed):  # a socket past a limit is refused before its hello
            self.send("hello", **hello)
        self.greeting = self.receive()
        self.disclosure = self.greeting.get("disclosure", {}).get("text", "")

    @property
    def outcome(self):
        """Who they are, or why they were refused."""
        return self.greeting["you"]["kind"] if "you" in self.greeting else self.greeting["error"]["code"]

    def ask(self, type, **fields):
        self.send(type, ref="asked", **fields)
        while (frame := self.receive()).get("ref") != "asked":
            pass
        return frame

    def chat(self, text="Hi", conversation=None):
        """The conversation's id once it has been answered, or the refusal's code."""
        answer = self.say(text, conversation)
        if answer["type"] == "error":
            return answer["error"]["code"]
        self.until("done")
        return answer["conversation"]

    def ending(self):
        """The code with which the server closes it."""
        error = self.until("error")[-1]
        with pytest.raises(ConnectionClosed, match=str(4000 + error["status"])):
            self.receive()
        return error["error"]["code"]


class Site:
    """A new agent on a real server, and the ways to reach it."""

    def __init__(self, server, sockets, model, website, fields):
        self.server, self.api, self._sockets = server, server.api, sockets
        self.id = self.api.agent(model, website=website, **fields)
        self.path = f"/api/agents/{self.id}"
        self.key = self.api.get(self.path)["website"]["publishable_key"]

    def set(self, **website):
        self.api.patch(self.path, {"website": website})

    def join(self, origin=None, *, headers=None, host=None, handle=None, server=None, **hello):
        """From our own page, unless there is an origin."""
        port = (server or self.server).port
        host = f"{host or '127.0.0.1'}:{port}"
        connection = connect(
            f"ws://{host}/ws/chat/{handle or self.id}?hello=1",
            sock=create_connection(("127.0.0.1", port)),
            origin=origin or f"http://{host}",
            additional_headers=headers,
        )
        return Guest(self._sockets.enter_context(connection), hello)

    def widget(self, origin=SHOP, **options):
        return self.join(origin, **{"key": self.key, **options})


@pytest.fixture
def new_site(request, model):
    with ExitStack() as sockets:

        def new_site(server=None, fields=None, **website):
            return Site(server or request.getfixturevalue("server"), sockets, model, website, fields or {})

        yield new_site


@pytest.fixture
def site(new_site):
    """Restricted, with the widget on one site."""
    return new_site(widget_enabled=True, allowed_origins=[SHOP])
