"""The rules of the agent pages, through Django's test client."""

import json
import random
from datetime import timedelta
from html.parser import HTMLParser

import pytest
from django.test import Client
from django.utils import timezone

from agents.actions import create_agent, stop_agent, update_agent
from agents.console.agent_diff import side_by_side
from agents.document import document_of
from agents.models import Agent, ApiToken, Change, Person, RoleGrant, Usage
from agents.people.access import Actor
from agents.providers.actions import create_provider, set_default_models

pytestmark = pytest.mark.django_db

LIST = "/admin/agents/agent/"
PAGE = f"{LIST}helper/"
DOCUMENTS, MODELS, IDENTITY, VERSIONS = (
    f"{PAGE}config/{section}/" for section in ("documents", "models", "identity", "versions")
)
FOR_EDITORS = [DOCUMENTS, MODELS, IDENTITY, VERSIONS, f"{PAGE}config/", f"{PAGE}knowledge/"]


class Forms(HTMLParser):
    """What a browser would send from each form of a page."""

    def __init__(self, html):
        super().__init__()
        self.forms, self._open, self._in_template = [{}], None, False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs, form = dict(attrs), self.forms[-1]
        self._in_template |= tag == "template"
        if tag == "form":
            self.forms.append({})
        elif self._in_template or "disabled" in attrs:
            self._open = None
        elif tag in ("select", "textarea"):
            self._open = (tag, form.setdefault(attrs["name"], []))
        elif tag == "option" and "selected" in attrs and self._open:
            self._open[1].append(attrs["value"])
        elif tag == "input" and "name" in attrs and (attrs.get("type") != "checkbox" or "checked" in attrs):
            form.setdefault(attrs["name"], []).append(attrs.get("value") or "")

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self._open[1].append(
                data.removeprefix("\n").replace("\r\n", "\n").replace("\r", "\n").replace("\n", "\r\n")
            )

    def handle_endtag(self, tag):
        self._in_template &= tag != "template"
        if tag in ("select", "textarea"):
            self._open = None


def form_in(response, panel):
    return next(form for form in Forms(response.text).forms if form.get("panel") == [panel])


def save(client, url, panel, changes=None):
    return client.post(url, form_in(client.get(url), panel) | (changes or {}), follow=True)


def stored():
    return document_of(Agent.objects.get(pk="helper"))


def signed_in(email, **fields):
    client = Client()
    client.force_login(Person.objects.create(email=email, is_staff=True, **fields))
    return client


def with_role(role):
    client = signed_in(f"{role}@example.com")
    RoleGrant.objects.create(person=Person.objects.get(email=f"{role}@example.com"), agent_id="helper", role=role)
    return client


@pytest.fixture
def owner():
    return signed_in("owner@example.com", is_superuser=True)


@pytest.fixture
def actor(owner):
    return Actor.of(Person.objects.get(email="owner@example.com"), "api")


@pytest.fixture
def agent(actor):
    create_provider({"name": "local", "kind": "openai-compatible", "base_url": "http://127.0.0.1:9/v1"}, actor=actor)
    create_provider({"name": "demo", "kind": "demo"}, actor=actor)
    primary = {"provider": "local", "model": "big", "options": {"temperature": 1}}
    return create_agent({"name": "Helper", "instructions": "Secret plan", "models": {"primary": primary}}, actor=actor)


def test_home_leads_to_set_up_while_there_is_no_provider(owner, actor):
    assert 'href="/admin/setup/"' in owner.get("/", follow=True).text
    create_provider({"name": "demo", "kind": "demo"}, actor=actor)
    assert 'href="/admin/setup/"' not in owner.get("/admin/").text


def test_pages_need_a_sign_in(agent):
    for url in ("/admin/", LIST, PAGE, DOCUMENTS, f"{LIST}_id/", f"{LIST}_models/"):
        assert Client().get(url).url.startswith("/admin/login/")


def test_an_operator_without_a_role_cannot_tell_that_the_agent_exists(agent):
    stranger = signed_in("stranger@example.com")
    listing = stranger.get(LIST).text
    for hidden in ("Helper", "/admin/agents/provider/", "/admin/agents/person/", "/admin/agents/agent/add/"):
        assert hidden not in listing
    assert {stranger.get(url).status_code for url in (PAGE, *FOR_EDITORS)} == {404}
    assert stranger.get(f"{LIST}add/").status_code == 403


@pytest.mark.parametrize("role", ["inbox", "transcript_reader"])
def test_only_editors_see_documents_and_forms(agent, owner, role):
    client = with_role(role)
    for url in (PAGE, f"{PAGE}channels/", f"{PAGE}delete/"):
        page = client.get(url)
        assert page.status_code == 200
        assert "Secret plan" not in page.text
        assert 'name="panel"' not in page.text
    assert {client.get(url).status_code for url in FOR_EDITORS} == {403}
    assert client.get(f"{PAGE}users/").status_code == (403 if role == "inbox" else 200)  # to export their conversations
    assert client.post(DOCUMENTS, form_in(owner.get(DOCUMENTS), "documents") | {"soul": "x"}).status_code == 403
    for control in ("status", "scale", "delete"):
        assert client.post(PAGE, {"panel": control}).status_code == 403
    assert Agent.objects.get().revision == agent.revision


def test_a_new_agent_needs_a_model_only_while_there_is_no_default(agent, owner, actor):
    typed = {"name": "研究分析师", "owner": actor.email, "instructions": "Typed with care"}
    refused = owner.post(f"{LIST}add/", typed).text
    assert "there is no default model" in refused
    assert "Typed with care" in refused
    set_default_models({"primary": {"provider": "demo", "model": "demo"}}, actor=actor)
    assert "It is taken" in owner.post(f"{LIST}add/", typed | {"id": "helper"}).text
    created = owner.post(f"{LIST}add/", typed, follow=True)
    assert created.redirect_chain == [(f"{LIST}yan-jiu-fen-xi-shi/", 302)]
    assert "not a language model" in created.text


@pytest.mark.parametrize(
    ("url", "panel"),
    [
        (DOCUMENTS, "documents"),
        (MODELS, "models"),
        (IDENTITY, "identity"),
        (f"{PAGE}knowledge/", "tools"),
        (PAGE, "scale"),
    ],
)
def test_saving_an_untouched_form_changes_nothing(agent, owner, actor, url, panel):
    odd = {
        "soul": "\n  <b>a\rb</b> &amp; \n\n",
        "role": " padded ",
        "tools": {"allowed": ["crm_*", "current_time", " web_* "], "denied": ["crm_delete"]},
        "models": {"light": {"provider": "demo", "model": "d", "fallback": {"provider": "local", "model": "small"}}},
    }
    revision = update_agent(agent, odd, actor=actor).revision
    assert "Nothing changed" in save(owner, url, panel).text
    assert Agent.objects.get().revision == revision


def test_a_document_is_counted_in_code_points_with_plain_line_breaks(agent, owner):
    assert "Saved as version 2" in save(owner, DOCUMENTS, "documents", {"soul": "😀\r\n" * 10_000}).text
    assert stored()["soul"] == "😀\n" * 10_000
    assert Change.objects.first().via == "console"


@pytest.mark.parametrize("bad", [{"soul": "x" * 20_001}, {"soul": "a\0b"}, {"design": "---\ncolors: [\n---\n"}])
def test_a_refused_document_keeps_everything_that_was_typed(agent, owner, bad):
    typed = {"instructions": "Kept"} | bad
    page = save(owner, DOCUMENTS, "documents", typed)
    assert "Nothing was saved" in page.text
    assert f'id="id_{next(iter(bad))}_error"' in page.text
    shown = form_in(page, "documents")
    assert {name: shown[name][0].replace("\r", "") for name in typed} == typed
    assert stored()["instructions"] == "Secret plan"


def test_edits_to_different_fields_merge(agent, owner, actor):
    documents, models = form_in(owner.get(DOCUMENTS), "documents"), form_in(owner.get(MODELS), "models")
    update_agent(agent, {"instructions": "Theirs", "models": {"primary": {"model": "bigger"}}}, actor=actor)
    owner.post(DOCUMENTS, documents | {"soul": "Ours"})
    owner.post(MODELS, models | {"primary.options.temperature": ""})
    assert (stored()["instructions"], stored()["soul"]) == ("Theirs", "Ours")
    assert stored()["models"]["primary"] == {
        "provider": "local",
        "model": "bigger",
        "context_length": None,
        "options": {},
    }


def test_editing_a_profile_that_someone_removed_is_a_conflict_that_can_be_settled(agent, owner, actor):
    form = form_in(owner.get(MODELS), "models")
    update_agent(agent, {"models": {"primary": None}}, actor=actor)
    conflict = owner.post(MODELS, form | {"primary.model": "mine"})
    assert "Someone else changed this" in conflict.text
    assert stored()["models"] == {}
    owner.post(MODELS, form_in(conflict, "models"))
    assert stored()["models"]["primary"]["model"] == "mine"


def test_a_bad_option_is_named_beside_its_field(agent, owner):
    page = save(owner, MODELS, "models", {"primary.options.temperature": "9"})
    assert 'id="id_primary.options.temperature_error">Must be a number from 0 to 2' in page.text


def test_changing_the_provider_drops_the_options_that_it_lacks(agent, owner):
    save(owner, MODELS, "models", {"primary.provider": "demo"})
    assert stored()["models"]["primary"]["options"] == {}


def test_ticking_a_tool_keeps_patterns(agent, owner, actor):
    update_agent(agent, {"tools": {"allowed": ["crm_*"], "denied": ["*_delete"]}}, actor=actor)
    save(owner, f"{PAGE}knowledge/", "tools", {"allowed": "current_time"})
    assert (stored()["tools"]["allowed"], stored()["tools"]["denied"]) == (["crm_*", "current_time"], ["*_delete"])


def test_old_links_work_after_the_slug_is_renamed(agent, owner):
    save(owner, IDENTITY, "identity", {"slug": "aide"})
    save(owner, IDENTITY, "identity", {"slug": "assistant"})
    assert "/chat/assistant" in owner.get(f"{LIST}aide/").text
    assert stored()["id"] == "helper"


def test_an_editor_neither_gives_roles_nor_takes_the_agent(agent):
    editor = with_role("editor")
    grab = {"panel": "roles", "email": "editor@example.com", "roles": "transcript_reader"}
    assert editor.post(f"{PAGE}users/", grab).status_code == 403
    save(editor, IDENTITY, "identity", {"owner": "editor@example.com", "name": "Renamed"})
    assert (stored()["owner"], stored()["name"]) == ("owner@example.com", "Renamed")


def test_a_stale_roles_form_does_not_give_back_a_role(agent, owner):
    with_role("transcript_reader")
    form = form_in(owner.get(f"{PAGE}users/"), "roles")
    owner.post(f"{PAGE}users/", form | {"remove": ""})
    owner.post(f"{PAGE}users/", form | {"roles": ["transcript_reader", "inbox"]})
    assert list(RoleGrant.objects.values_list("role", flat=True)) == ["inbox"]


def test_delete_is_refused_while_running_or_referenced(agent, owner, actor):
    assert owner.post(PAGE, {"panel": "delete"}).status_code == 409
    stop_agent(agent, actor=actor)
    ApiToken.objects.create(holder_id=actor.person_id, name="Shop site", digest="d", chat_agents=["helper"])
    assert "Token: Shop site" in owner.get(f"{PAGE}delete/").text
    assert owner.post(PAGE, {"panel": "delete"}).status_code == 409
    assert Agent.objects.exists()


def test_the_overview_sums_the_last_seven_days(agent, owner):
    for days_ago, tokens in ((0, 1000), (0, 200), (6, 30), (7, 5000)):
        row = Usage.objects.create(agent=agent, input_tokens=tokens, output_tokens=1)
        Usage.objects.filter(pk=row.pk).update(created_at=timezone.now() - timedelta(days=days_ago))
    page = owner.get(PAGE).text
    assert "<strong>1,233</strong>" in page
    assert "1,202 tokens" in page


def test_only_the_avatars_origin_is_added_to_the_policy(agent, owner, actor):
    def image_sources(url):
        policy = owner.get(url).headers["Content-Security-Policy"]
        return next(set(part.split()[1:]) for part in policy.split(";") if part.split()[0] == "img-src")

    update_agent(agent, {"avatar_url": "https://a;b@img.example.com/a.png?x=;"}, actor=actor)
    assert image_sources(PAGE) == image_sources(LIST) == {"'self'", "data:", "https://img.example.com"}
    assert image_sources(f"{LIST}add/") == {"'self'", "data:"}


def test_bad_addresses_and_posts_get_a_clear_refusal(agent, owner):
    queries = ("version=0", "version=x", "version=²", "from=1&to=9", "from=", f"version={'9' * 5000}")
    for url in (f"{PAGE}nope/", f"{PAGE}config/nope/", f"{LIST}%00/", *(f"{VERSIONS}?{query}" for query in queries)):
        assert owner.get(url).status_code == 404, url
    for seen in ("", "[]", "{}", json.dumps({"models": {"primary": 3}})):
        assert owner.post(MODELS, {"panel": "models", "seen": seen}).status_code == 400
    assert owner.post(PAGE, {}).status_code == 400
    assert owner.get(f"{LIST}?q=%00&page=x").status_code == 200


def test_a_comparison_marks_exactly_what_differs():
    randomly = random.Random(7)
    for _ in range(300):
        old, new = (" ".join(randomly.choices(["a", "bb", "退", "货", "😀"], k=randomly.randint(1, 12))) for _ in "12")
        groups = side_by_side(old, new)
        assert bool(groups) == (old != new)
        for ((left, right, _),) in groups:
            assert ["".join(text for text, _ in side) for side in (left, right)] == [old, new]
            assert [text for text, marked in left if not marked] == [text for text, marked in right if not marked]
