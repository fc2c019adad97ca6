import requests

from tests.support.api import unique


def test_the_page_answers_to_id_slug_and_former_slug(server, operator, agent, api):
    slugs = [unique("old"), unique("new")]
    for slug in slugs:
        api.patch(f"/api/agents/{agent}", {"slug": slug})
    for handle in (agent, *slugs):
        assert f"/ws/chat/{agent}" in operator.http.get(f"{server.url}/chat/{handle}").text


def test_others_are_sent_to_sign_in_or_find_nothing(server, operator, api, model):
    foreign = api.agent(model)
    for handle in (foreign, "missing"):
        assert requests.get(f"{server.url}/chat/{handle}", timeout=30).url.endswith(f"/chat/{handle}/sign-in")
    assert requests.get(f"{server.url}/chat/%00", timeout=30).status_code == 404
    for handle in (foreign, "missing", "%00"):
        assert operator.http.get(f"{server.url}/chat/{handle}").status_code == 404


def test_the_policy_allows_no_inline_code_and_only_the_avatars_origin(server, operator, model):
    agent = operator.agent(model, avatar_url="https://bücher.example:8443/a.png;script-src")
    policy = operator.http.get(f"{server.url}/chat/{agent}").headers["Content-Security-Policy"]
    server.api.patch(f"/api/agents/{agent}", {"avatar_url": ""})  # later tests list every agent in a browser
    assert "unsafe" not in policy
    assert "; script-src 'self';" in policy
    assert "; img-src data: https://xn--bcher-kva.example:8443 blob: 'self';" in policy
