"""A website on another origin that holds an agent's chat."""

from aiohttp import web

from tests.channels_app.web.conftest import Chat
from tests.support.fake_server import FakeServer

HOSTILE_CSS = """
html { font-size: 40px !important; transform: translateX(0); direction: rtl; }
*, ::before, ::after { all: unset; color: red !important; font: 50px serif !important; --chat-primary: red !important; }
html, body { display: block; } head, script { display: none; }
retinue-chat, div, dialog { display: none !important; opacity: 0 !important; }
#cover { position: fixed; inset: 0 0 0 200px; z-index: 2147483647; }
"""


class HostSite(FakeServer):
    """Every path is the same page, under a policy that names nobody but Retinue."""

    def __init__(self, server):
        super().__init__()
        self.head = self.body = self.css = ""
        self.policy = (
            f"default-src 'none'; style-src 'self'; script-src {server.url}; frame-src {server.url};"
            f" connect-src {server.url} ws{server.url[4:]}; img-src 'self'"
        )

    def routes(self):
        return [web.get("/site.css", self._style), web.get("/{path:.*}", self._page)]

    @property
    def url(self):
        """Retinue is at 127.0.0.1, so to a browser this is another site, not only another origin."""
        return self.origin.replace("127.0.0.1", "localhost")

    async def _style(self, request):
        return web.Response(text=self.css, content_type="text/css")

    async def _page(self, request):
        page = (
            '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Shop</title>'
            f'{self.head}<link rel="stylesheet" href="/site.css"><body>{self.body}'
        )
        return web.Response(text=page, content_type="text/html", headers={"Content-Security-Policy": self.policy})


class Widget(Chat):
    def __init__(self, page):
        super().__init__(page)
        self.launcher = page.locator(".launcher")
        self.panel = page.get_by_role("dialog")

    def open(self):
        self.launcher.click()
        self.wait()

    def wait(self):
        self.page.locator("dialog[aria-busy=false] .chat").wait_for()
