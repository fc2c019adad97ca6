import json
import uuid
from contextlib import ExitStack

import pytest
import requests
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.support.api import PASSWORD


class Operator:
    """A new operator, signed in as a browser would be."""

    def __init__(self, server):
        self.server, self.email = server, server.api.operator()
        self.http = requests.Session()
        self.http.headers["Connection"] = "close"  # or the server could drop an idle one just as a later test uses it
        self.http.get(f"{server.url}/admin/login/")
        self.post("/admin/login/", username=self.email, password=PASSWORD)
        self.session_key = self.http.cookies["sessionid"]

    def post(self, path, **form):
        form["csrfmiddlewaretoken"] = self.http.cookies["csrftoken"]
        assert self.http.post(self.server.url + path, form, allow_redirects=False).status_code < 400

    def agent(self, model, **fields):
        return self.server.api.agent(model, owner=self.email, **fields)


class Socket:
    def __init__(self, connection):
        self.connection = connection
        self.disclosure = ""

    def send(self, type, **fields):
        if type == "send":
            fields.setdefault("disclosure", self.disclosure)
        self.connection.send(json.dumps({"type": type, **fields}))

    def receive(self):
        return json.loads(self.connection.recv(timeout=30))

    def until(self, *types):
        frames = [self.receive()]
        while frames[-1]["type"] not in types:
            assert frames[-1]["type"] != "error", frames[-1]
            frames.append(self.receive())
        return frames

    def say(self, text, conversation=None, key=None):
        """The acknowledgement, or the error."""
        self.send("send", text=text, conversation=conversation, key=key or uuid.uuid4().hex)
        return self.until("accepted", "error")[-1]


class Chat:
    """The chat page, as a person finds their way around it."""

    def __init__(self, page):
        self.page = page
        self.field = page.get_by_role("textbox")
        self.asked = page.locator(".bubble")
        self.replies = page.locator(".reply:visible .markdown")
        self.past = page.get_by_role("navigation").get_by_role("listitem")
        self.banner = page.get_by_role("status")
        self.problem = page.get_by_role("alert")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def confirm(self):
        """The notice that this is an AI, if it is there."""
        self.field.wait_for()
        if self.field.is_disabled():
            self.button("I understand").press("Enter")

    def say(self, text):
        self.confirm()
        self.field.fill(text)
        self.field.press("Enter")

    def ask(self, text):
        """Returns once it is answered."""
        before = self.button("Copy reply").count()
        self.say(text)
        expect(self.button("Copy reply")).to_have_count(before + 1)


@pytest.fixture(scope="session")
def operator(server):
    return Operator(server)


@pytest.fixture
def agent(operator, model):
    return operator.agent(model)


@pytest.fixture
def open_socket(operator):
    with ExitStack() as sockets:

        def open_socket(agent, person=operator, *, server=None, greeted=True):
            url = (server or person.server).url
            cookie = {"Cookie": f"sessionid={person.session_key}"}
            connection = connect(f"ws{url[4:]}/ws/chat/{agent}", origin=url, additional_headers=cookie, proxy=None)
            socket = Socket(sockets.enter_context(connection))
            if greeted:
                socket.disclosure = socket.receive()["disclosure"]["text"]
            return socket

        yield open_socket


@pytest.fixture
def open_chat(new_page, operator):
    def open_chat(agent, person=operator, *, prepare=lambda page: None, **options):
        page = new_page(**options)
        page.context.add_cookies([{"name": "sessionid", "value": person.session_key, "url": person.server.url}])
        prepare(page)
        page.goto(f"{person.server.url}/chat/{agent}")
        expect(page.locator(".past p").first).to_be_attached()  # the socket has answered
        return Chat(page)

    return open_chat
