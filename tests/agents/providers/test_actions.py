import json

import pytest

from agents.actions import create_agent, update_agent
from agents.errors import Conflict, Forbidden, Invalid, Refusal
from agents.models import Change, Deployment, Person, Role, RoleGrant, Usage
from agents.people.access import Actor
from agents.providers import actions
from agents.providers.kinds import KINDS
from agents.secrets import decrypt
from tests.agents.providers.conftest import KEY
from tests.support.fake_model import fail

NEW = {"name": "main", "kind": "openai-compatible", "base_url": "https://models.test/v1", "api_key": KEY}
PRIMARY = {"provider": "main", "model": "m"}


@pytest.mark.parametrize(
    ("kind", "pasted", "stored"),
    [
        ("openai-compatible", " https://Models.test/v1/chat/completions/ \n", "https://models.test/v1"),
        ("openai-compatible", "http://my_host:11434/v1/", "http://my_host:11434/v1"),
        ("openai-compatible", "https://a.test/x/chat/completions?api-version=1", "https://a.test/x?api-version=1"),
        ("anthropic", "https://a.test/v1/messages", "https://a.test"),
        ("google", "", "https://generativelanguage.googleapis.com"),
    ],
)
def test_pasted_addresses_and_keys_are_tidied(manager, kind, pasted, stored):
    data = NEW | {"kind": kind, "base_url": pasted, "api_key": f" Bearer {KEY}\n"}
    provider = actions.create_provider(data, actor=manager)
    assert (provider.base_url, decrypt(provider.encrypted_secret)) == (stored, KEY)


def test_bad_input_names_its_field(manager):
    bad = {
        "name": [" ", "a/b", "..", "a\nb", 7],
        "kind": ["other"],
        "base_url": [
            "",
            "a.test/v1",
            "ftp://a.test",
            "https://u:p@a.test",
            "https://a.test?key=1",
            "http://a:x",
            "http://[",
        ],
        "api_key": ["two words", "a\r\nb", "ключ"],
    }
    for field, values in bad.items():
        for value in values:
            with pytest.raises(Invalid) as caught:
                actions.create_provider(NEW | {field: value}, actor=manager)
            assert list(caught.value.fields) == [field]
    actions.create_provider(NEW, actor=manager)
    with pytest.raises(Conflict):
        actions.create_provider(NEW, actor=manager)


def test_a_stored_key_never_moves_and_never_shows(manager):
    provider = actions.create_provider(NEW, actor=manager)
    for changes in ({"base_url": "https://other.test/v1"}, {"kind": "anthropic"}):
        with pytest.raises(Invalid, match="Type the key again"):
            actions.update_provider(provider, changes, actor=manager)
    with pytest.raises(Invalid, match="never changes"):
        actions.update_provider(provider, {"name": "other"}, actor=manager)
    provider = actions.update_provider(provider, {"base_url": "https://other.test", "api_key": KEY}, actor=manager)
    assert actions.provider_json(provider)["has_api_key"]
    assert KEY not in str([actions.provider_json(provider), provider.encrypted_secret, *Change.objects.values()])


def test_each_real_change_raises_the_revision_and_is_recorded(manager):
    provider = actions.create_provider(NEW, actor=manager)
    actions.update_provider(provider, NEW, actor=manager)
    actions.update_provider(provider, {"api_key": "another"}, actor=manager)
    actions.set_default_models({}, actor=manager)
    actions.set_default_models({"primary": PRIMARY}, actor=manager)
    actions.set_default_models({"primary": None}, actor=manager)
    actions.delete_provider(provider, actor=manager)
    assert Deployment.load().revision == Change.objects.count() == 5


def test_default_models_keep_what_a_change_does_not_name(manager):
    actions.create_provider(NEW, actor=manager)
    actions.set_default_models({"primary": PRIMARY, "light": PRIMARY}, actor=manager)
    models = actions.set_default_models({"primary": {"options": {"temperature": 1}}}, actor=manager)
    assert (set(models), models["primary"]["model"]) == ({"primary", "light"}, "m")
    with pytest.raises(Invalid, match=r"light\.options\.thinking"):
        actions.set_default_models({"light": {"options": {"thinking": "low"}}}, actor=manager)


def test_a_provider_in_use_is_neither_deleted_nor_made_unfit(manager):
    provider = actions.create_provider(NEW, actor=manager)
    primary = PRIMARY | {"options": {"temperature": 1}}
    agent = create_agent({"name": "Helper", "models": {"primary": primary}}, actor=manager)
    actions.set_default_models({"light": PRIMARY}, actor=manager)
    with pytest.raises(Conflict) as caught:
        actions.delete_provider(provider, actor=manager)
    assert [each["name"] for each in caught.value.extra["references"]] == ["light", "helper"]
    with pytest.raises(Invalid, match="helper"):
        actions.update_provider(provider, {"kind": "demo"}, actor=manager)
    update_agent(agent, {"models": {"primary": None}}, actor=manager)
    actions.set_default_models({"light": None}, actor=manager)
    actions.delete_provider(provider, actor=manager)
    assert not actions.providers_of(manager)


def test_an_editor_may_list_models_but_not_manage(connect, manager):
    provider = connect("openai-compatible").provider
    person = Person.objects.create(email="editor@example.com", is_staff=True)
    editor = Actor.of(person, "api")
    assert list(actions.providers_of(editor)) == [provider]
    with pytest.raises(Forbidden):
        actions.list_models(provider, actor=editor)
    RoleGrant.objects.create(person=person, agent=create_agent({"name": "Helper"}, actor=manager), role=Role.EDITOR)
    assert actions.list_models(provider, actor=editor)[0].context_length == 128_000
    for action, *arguments in (
        (actions.create_provider, NEW),
        (actions.update_provider, provider, {}),
        (actions.delete_provider, provider),
        (actions.set_default_models, {}),
        (actions.try_model, provider, {"model": "m"}),
        (actions.start_sign_in, provider),
        (actions.poll_sign_in, provider, {"state": "x"}),
    ):
        with pytest.raises(Forbidden):
            action(*arguments, actor=editor)


def test_trying_a_model_is_charged_and_gives_the_real_cause(connect, manager):
    vendor = connect("openai-compatible")
    result = actions.try_model(vendor.provider, {"model": "m"}, actor=manager)
    assert (result["text"], result["tokens"]["input"]) == ("Hello there.", 10)
    assert list(Usage.objects.values_list("purpose", "agent", "output_tokens")) == [("test", None, 5)]
    vendor.server.script(fail(500, "No such GPU"))
    with pytest.raises(Refusal, match="No such GPU") as caught:
        actions.try_model(vendor.provider, {"model": "m"}, actor=manager)
    assert (caught.value.status, caught.value.code) == (424, "provider_error")


def test_kinds_are_plain_json():
    described = json.loads(json.dumps([actions.kind_json(kind) for kind in KINDS.values()]))
    assert [kind["name"] for kind in described if not kind["options"]] == ["demo"]
    assert "client" not in described[0]
