import re

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from agents.errors import Unauthenticated
from agents.models import ApiToken, Change, Person
from agents.people.operators import operator_json, set_roles, update_operator
from agents.people.tokens import authenticate, create_token
from tests.support.api import PASSWORD, Api
from tests.support.console import Operator

PEOPLE, TOKENS = "/admin/agents/person/", "/admin/agents/apitoken/"
NEW_PASSWORD = "another long phrase 8"


@pytest.fixture
def admin(db):
    return Operator("admin", administrator=True)


@pytest.fixture
def plain(db):
    return Operator("plain", permissions=["create_agents", "manage_providers"])


def form_as_shown(page):
    """What a browser would send from the operator's form if nothing were touched."""
    sent = {}
    for tag in re.findall(r"<input [^>]*>", page):
        attributes = dict(re.findall(r'(\w+)="([^"]*)"', tag))
        if "name" in attributes and (attributes.get("type") != "checkbox" or " checked" in tag):
            default = "on" if attributes.get("type") == "checkbox" else ""
            sent.setdefault(attributes["name"], []).append(attributes.get("value", default))
    return sent


def test_only_administrators_reach_the_operator_pages(admin, plain):
    for page in ("", "add/", f"{plain.person.pk}/change/", f"{admin.person.pk}/active/"):
        sent = {"email": "x@example.com", "administrator": "on"}
        assert (plain.get(PEOPLE + page).status_code, plain.post(PEOPLE + page, sent).status_code) == (403, 403)
    assert not Change.objects.exists()


def test_none_of_djangos_own_pages_exist(admin, plain):
    token, _ = create_token({"name": "t"}, actor=admin.actor)
    stock = [f"{model}/1/history/" for model in ("person", "apitoken", "provider", "deployment", "change")]
    stock += [f"person/{plain.person.pk}/{page}/" for page in ("delete", "password")]
    stock += [f"apitoken/{token.pk}/change/", "deployment/1/change/", "change/1/change/", "notification/add/"]
    for path in stock:
        assert admin.get(f"/admin/agents/{path}").status_code == 404, path
    related = {"app_label": "agents", "model_name": "apitoken", "field_name": "holder", "term": "admin"}
    for response in (plain.get("/admin/autocomplete/", related), plain.get("/admin/search/", {"s": "admin"})):
        assert admin.email not in response.text
    admin.post(PEOPLE, {"action": "delete_selected", "_selected_action": plain.person.pk, "post": "yes"})
    assert (Person.objects.count(), LogEntry.objects.count()) == (2, 0)


def test_an_added_operator_signs_in_and_their_roles_are_shown(admin, client):
    typed = {"email": "New@Example.com", "password": PASSWORD, "permissions": ["create_agents"]}
    assert admin.post(f"{PEOPLE}add/", typed).status_code == 302
    assert "Already in use" in admin.post(f"{PEOPLE}add/", typed).text
    person = Person.objects.get(email="new@example.com")
    assert operator_json(person)["permissions"] == ["create_agents"]
    set_roles(admin.agent("Refunds"), person.email, {"roles": ["transcript_reader"]}, actor=admin.actor)
    for page in (admin.text(PEOPLE, q="new@"), admin.text(f"{PEOPLE}{person.pk}/change/")):
        assert "Refunds" in page
        assert "Transcript reader" in page
    assert "password is wrong" in client.post("/admin/login/", {"username": person.email, "password": "no"}).text
    sent = {"username": "NEW@example.com", "password": PASSWORD, "next": "//elsewhere.test/"}
    assert client.post("/admin/login/", sent).url == "/admin/"


def test_saving_a_stale_form_does_not_give_back_a_withdrawn_permission(admin, plain):
    page = f"{PEOPLE}{plain.person.pk}/change/"
    stale = form_as_shown(admin.text(page))
    update_operator(plain.person, {"permissions": []}, actor=admin.actor)
    admin.post(page, stale | {"display_name": "Renamed"})
    saved = operator_json(Person.objects.get(pk=plain.person.pk))
    assert (saved["display_name"], saved["permissions"]) == ("Renamed", [])


def test_setting_a_password_signs_the_operator_out(admin, plain):
    page = f"{PEOPLE}{plain.person.pk}/change/"
    admin.post(page, form_as_shown(admin.text(page)) | {"password": NEW_PASSWORD})
    assert Person.objects.get(pk=plain.person.pk).check_password(NEW_PASSWORD)
    assert plain.get(TOKENS).status_code == 302
    assert Change.objects.get().detail == {"changed": ["password"]}


def test_deactivating_acts_at_once_but_not_on_oneself(admin, plain):
    admin.post(f"{PEOPLE}{plain.person.pk}/active/", {"active": "no"})
    assert plain.get(TOKENS).status_code == 302
    assert "cannot lock yourself out" in admin.post(f"{PEOPLE}{admin.person.pk}/active/", {"active": "no"}).text
    admin.post(f"{PEOPLE}{plain.person.pk}/active/", {"active": "yes"})
    assert Person.objects.filter(is_active=True).count() == 2


def test_changing_ones_password_needs_the_present_one_and_is_recorded(plain):
    before = operator_json(plain.person)
    typed = {"current_password": "wrong", "password": NEW_PASSWORD, "repeated": NEW_PASSWORD}
    assert "not your current password" in plain.post("/admin/password_change/", typed).text
    plain.post("/admin/password_change/", typed | {"current_password": PASSWORD})
    person = Person.objects.get()
    assert person.check_password(NEW_PASSWORD)
    assert operator_json(person) == before
    assert "Operator password changed" in plain.text("/admin/agents/change/")


def test_a_token_is_shown_once_and_stored_nowhere(plain):
    response = plain.post(f"{TOKENS}add/", {"name": "Mine", "scope": "all"})
    secret = re.search(r"rt_[\w-]{40,}", response.text)[0]
    assert authenticate(f"Bearer {secret}").chat_agents is None
    assert "no-store" in response["Cache-Control"]
    kept = [[row.get_decoded() for row in Session.objects.all()], response.cookies, list(ApiToken.objects.values())]
    assert secret not in f"{kept}{list(Change.objects.values())}{plain.text(TOKENS)}"
    plain.post(f"{TOKENS}{ApiToken.objects.get().pk}/revoke/")
    with pytest.raises(Unauthenticated):
        authenticate(f"Bearer {secret}")


def test_a_chat_token_names_at_least_one_agent_and_only_ones_own(admin, plain):
    admin.agent("Layoffs")
    plain.agent("Support")
    assert "layoffs" not in plain.text(f"{TOKENS}add/").lower()
    for agents in ([], ["layoffs"], ["support"]):
        plain.post(f"{TOKENS}add/", {"name": "Chat", "scope": "chat", "chat_agents": agents})
    assert ApiToken.objects.get().chat_agents == ["support"]


def test_other_peoples_tokens_are_for_administrators(admin, plain):
    token, _ = create_token({"name": "Payroll export"}, actor=admin.actor)
    create_token({"name": "Help desk"}, actor=plain.actor)
    assert "Payroll export" not in plain.text(TOKENS)
    assert plain.post(f"{TOKENS}{token.pk}/revoke/").status_code == 404
    assert "Help desk" in admin.text(TOKENS)


def test_creating_copying_and_revoking_a_token_in_a_browser(server, api, new_page, sign_in):
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    sign_in(page, server, api.operator())
    page.goto(f"{server.url}{TOKENS}add/")
    page.get_by_label("Name").fill("Script")
    page.get_by_label("Everything that I may do").check()
    page.get_by_role("button", name="Create token").click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    holder = Api(server.url, page.evaluate("navigator.clipboard.readText()"))
    page.reload()
    assert holder.token not in page.content()
    assert len(holder.get("/api/tokens")["results"]) == 1
    page.get_by_role("button", name="Revoke", exact=True).click()
    page.get_by_role("button", name="Revoke token").click()
    expect(page.get_by_text("The token is revoked")).to_be_visible()
    assert holder.request("GET", "/api/tokens").status_code == 401
