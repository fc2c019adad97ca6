import http.client
import re

import pytest
import requests

from tests.support.server import ROOT


def get(server, path, **headers):
    return requests.get(server.url + path, headers=headers, timeout=60)


@pytest.mark.parametrize(
    ("accepted", "used"),
    [("gzip, deflate, br", "br"), ("gzip", "gzip"), ("br;q=0, gzip;q=0.5", "gzip"), ("identity", None)],
)
def test_a_file_is_compressed_as_the_client_accepts(server, accepted, used):
    answer = get(server, "/static/chat/chat.js", **{"Accept-Encoding": accepted})
    assert answer.headers.get("Content-Encoding") == used
    assert answer.content == (ROOT / "static/chat/chat.js").read_bytes()
    assert answer.headers["Content-Type"].startswith("text/javascript")
    assert answer.headers["Access-Control-Allow-Origin"] == "*"


def test_only_an_address_with_the_current_version_is_kept_without_asking(server):
    loader = get(server, "/widget.js")
    assert loader.headers["Cache-Control"] == "max-age=300"
    [assets] = re.findall(r"/static/@\w+/", loader.text)
    assert get(server, f"{assets}chat/chat.js").headers["Cache-Control"] == "max-age=31536000"
    for path in ("/static/@older/chat/chat.js", "/static/chat/chat.js", "/static/admin/js/core.js"):
        headers = get(server, path).headers
        assert headers["Cache-Control"] == "no-cache"
        assert get(server, path, **{"If-None-Match": headers["ETag"]}).status_code == 304
        assert get(server, path, **{"If-None-Match": '"other"'}).status_code == 200


def test_nothing_but_static_files_is_served(server):
    for name in ("", "chat", "../manage.py", "chat/%2e%2e/%2e%2e/manage.py", "/manage.py", "a%00", "chat/chat.js/x"):
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)  # which sends dots as they are
        connection.request("GET", f"/static/{name}")
        assert connection.getresponse().status == 404, name
        connection.close()
