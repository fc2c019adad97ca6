import random
import re

import pytest

from channels_app.website.origins import frame_ancestors, parse_origin, parse_rule


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" HTTPS://Shop.Example.com:443/cart?x=* ", "https://shop.example.com"),
        ("http://a.test:80/", "http://a.test"),
        ("http://a.test:443", "http://a.test:443"),
        ("Example.com./about", "example.com"),
        ("https://Faß.de", "https://xn--fa-hia.de"),
        ("bücher。example:8443", "xn--bcher-kva.example:8443"),
        ("http://intranet", "http://intranet"),
        ("localhost", "localhost"),
        ("127.0.0.1", "127.0.0.1"),
    ],
)
def test_an_entry_is_stored_as_a_browser_would_write_it(typed, stored):
    assert str(parse_rule(typed)) == stored == str(parse_rule(stored))


@pytest.mark.parametrize(
    "typed",
    [
        *("", "*", "*.a.test", "https://*.a.test", "a.test:*", "null", "com", ".a.test", "a..test", "://a.test"),
        *("ftp://a.test", "https://", "https://user@a.test", "https://a.test\\@b.test", "a.test:0", "a.test:70000"),
        *("a.test b.test", "a.test;script-src", "a.test,b.test", "a.test\nb.test", "http://[::1]", "1.2.3", "'self'"),
    ],
)
def test_what_is_no_single_site_is_refused(typed):
    with pytest.raises(ValueError, match=r"\.$"):
        parse_rule(typed)


@pytest.mark.parametrize(
    ("entry", "allowed", "refused"),
    [
        (
            "https://a.test",
            "https://a.test https://A.test:443",
            "https://a.test.b.test https://x.a.test http://a.test https://a.test:8443 https://a.test. https://aa.test",
        ),
        ("a.test", "http://a.test https://x.y.a.test:8443", "https://xa.test https://a.test.b.test"),
        ("localhost", "http://localhost http://localhost:5173", "http://localhost.b.test http://127.0.0.1"),
        ("localhost:3000", "http://localhost:3000", "http://localhost:3001"),
        ("10.0.0.1", "http://10.0.0.1:81", "http://x.10.0.0.1 http://110.0.0.1"),
    ],
)
def test_an_entry_covers_its_sites_and_no_others(entry, allowed, refused):
    covered = [each for each in f"{allowed} {refused}".split() if parse_rule(entry).covers(parse_origin(each))]
    assert covered == allowed.split()


def policy_allows(policy, scheme, host, port):
    """Host sources as Content Security Policy 3 matches them, but for an http source's leave to upgrade."""
    for source in policy.split():
        if found := re.fullmatch(r"(https?)://(\*\.)?([a-z0-9.-]+)(?::(\*|\d+))?", source):
            hosts_match = host.endswith(f".{found[3]}") if found[2] else host == found[3]
            ports_match = (found[4] or {"http": "80", "https": "443"}[found[1]]) in ("*", str(port))
            if found[1] == scheme and hosts_match and ports_match:
                return True
        else:
            assert policy == "'none'"
    return False


def test_frame_ancestors_and_the_socket_agree():
    chance = random.Random(4)
    hosts = ["a.test", "x.a.test", "y.x.a.test", "xa.test", "a.test.b.test", "b.test", "localhost", "10.0.0.1"]
    verdicts = set()
    for _ in range(3000):
        parts = (["", "http://", "HTTPS://"], hosts, ["", ":80", ":443", ":8080"], ["", "/", "/page"])
        rules = [parse_rule("".join(map(chance.choice, parts))) for _ in range(chance.randrange(4))]
        scheme, host, port = map(chance.choice, (["http", "https"], hosts, [80, 443, 8080]))
        verdict = any(rule.covers(parse_origin(f"{scheme}://{host}:{port}")) for rule in rules)
        assert verdict == policy_allows(frame_ancestors(rules), scheme, host, port), (rules, scheme, host, port)
        verdicts.add(verdict)
    assert verdicts == {True, False}
