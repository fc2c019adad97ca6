"""The share link in a frame on another site, and the Channels tab, in Chromium."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.channels_app.web.conftest import Chat


@pytest.fixture
def host_page():
    """Gives the origin of a site that serves this HTML. Retinue is on 127.0.0.1, so localhost is another site."""
    served = []

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(served[-1].encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as host:
        threading.Thread(target=host.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield lambda html: served.append(html) or f"http://localhost:{host.server_port}"
        host.shutdown()


def test_a_refused_site_is_allowed_in_the_console_and_then_frames_the_chat(
    server, new_site, new_page, sign_in, host_page
):
    email = server.api.operator()
    site, console, visitor = new_site(fields={"owner": email}), new_page(), new_page()
    origin = host_page(f'<iframe src="{server.url}/chat/{site.id}" width="700" height="600"></iframe>')
    visitor.goto(origin)
    assert [each["origin"] for each in site.api.get(f"{site.path}/website/refused-origins")["results"]] == [origin]
    frame = visitor.frame_locator("iframe")

    sign_in(console, server, email)
    console.goto(f"{server.url}/admin/agents/agent/{site.id}/channels/")
    console.get_by_role("button", name=f"Allow {origin}").click()
    expect(console.get_by_label("Allowed origins", exact=True)).to_have_value(origin)
    console.wait_for_load_state()  # Show does nothing until its script has run
    key = console.locator("#publishable-key")
    expect(key).to_be_visible()  # the console is hidden while it loads, and hidden text is read without its mask
    assert site.key not in key.inner_text()
    console.get_by_role("button", name="Show", exact=True).click()
    assert key.inner_text() == site.key

    visitor.reload()
    Chat(frame).ask("Hi")
    expect(Chat(frame).replies).to_have_text(["Hello there."])
    assert visitor.context.cookies() == []
    console.get_by_label("Allowed origins", exact=True).fill("")
    console.get_by_role("form", name="Who can chat").get_by_role("button", name="Save").click()
    expect(frame.locator("textarea:enabled:visible")).to_have_count(0)

    console.get_by_role("button", name="Make a signing secret").click()
    secret = console.locator("#signing-secret").inner_text()
    console.reload()
    assert secret not in console.content()
    expect(console.get_by_text("The signing secret was made on")).to_be_visible()
