from ipaddress import ip_network

import pytest

from config.proxies import believe_proxies
from tests.support.console import Operator


@pytest.mark.parametrize(
    ("peer", "forwarded", "client", "scheme"),
    [
        ("192.0.2.1", ["198.51.100.1"], "192.0.2.1", "http"),
        ("10.0.0.1", [], "10.0.0.1", "https"),
        ("10.0.0.1", ["203.0.113.9, 198.51.100.1"], "198.51.100.1", "https"),
        ("::ffff:10.0.0.1", ["203.0.113.9", "198.51.100.1:443,10.2.3.4"], "198.51.100.1", "https"),
        ("10.0.0.1", ["[2001:db8::1]:80"], "2001:db8::1", "https"),
        ("10.0.0.1", ["198.51.100.1, unknown"], "10.0.0.1", "https"),
    ],
)
def test_the_client_is_the_rightmost_hop_that_is_not_trusted(settings, peer, forwarded, client, scheme):
    settings.TRUSTED_PROXIES = [ip_network("10.0.0.0/8")]
    headers = [(b"x-forwarded-proto", b"https"), *((b"x-forwarded-for", each.encode()) for each in forwarded)]
    scope = {"type": "http", "scheme": "http", "client": (peer, 1), "headers": headers}
    believe_proxies(scope)
    assert (scope["client"][0], scope["scheme"]) == (client, scheme)


def test_administrators_are_warned_of_a_proxy_that_is_not_listed(db):
    def warned(operator, headers):
        return "RETINUE_TRUSTED_PROXIES" in operator.get("/admin/", headers=headers, follow=True).text

    administrator, forwarded = Operator("ada", administrator=True), {"X-Forwarded-For": "198.51.100.1"}
    assert warned(administrator, forwarded)
    assert not warned(administrator, {})
    assert not warned(Operator("bo"), forwarded)
