"""The agent pages in Chromium, against a real server."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.api import unique


@pytest.fixture
def open_console(server, api, sign_in):
    def open_console(page, path):
        sign_in(page, server, api.operator(administrator=True))
        page.goto(f"{server.url}/admin/agents/agent/{path}")

    return open_console


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_create_an_agent_with_an_id_made_from_its_name(page, open_console, api, model):
    provider = api.provider(model)
    open_console(page, "add/")
    page.get_by_label("Name", exact=True).fill("研究分析师")
    expect(page.get_by_label("Id", exact=True)).to_have_value("yan-jiu-fen-xi-shi")
    chosen = unique("analyst")
    page.get_by_label("Id", exact=True).fill(chosen)
    page.get_by_label("Name", exact=True).fill("Analyst")
    page.get_by_label("Description").fill("Reads **reports** <img src=x onerror=alert(1)>")
    page.select_option('[name="primary.provider"]', provider)
    page.fill('[name="primary.model"]', "fake-small")
    press(page, "Create agent")
    expect(page.locator("[data-markdown] strong")).to_have_text("reports")
    expect(page.locator("[data-markdown] img")).to_have_count(0)
    assert api.get(f"/api/agents/{chosen}")["models"]["primary"]["model"] == "fake-small"


def test_edit_a_document_with_preview_count_and_a_warning_on_leaving(page, open_console, api, model):
    agent = api.agent(model)
    open_console(page, f"{agent}/config/documents/")
    editor = page.locator("[data-editor=soul]")
    editor.locator("textarea").click()
    editor.locator("textarea").fill("😀" * 20_001)
    expect(editor.locator("[data-count]")).to_have_text("20,001 of 20,000, 1 too many")
    editor.locator("textarea").fill("# Warm\n😀")
    expect(editor.locator("[data-count]")).to_have_text("8 of 20,000")
    editor.get_by_role("button", name="Preview").click()
    expect(editor.get_by_role("heading", name="Warm")).to_be_visible()

    warnings = []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.dismiss()))
    page.get_by_role("link", name="Overview").click()
    press(page, "Save")
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    assert warnings == ["beforeunload"]
    assert api.get(f"/api/agents/{agent}")["soul"] == "# Warm\n😀"


def test_the_provider_decides_the_models_and_options_offered(page, open_console, api, model):
    agent, provider = api.agent(model), api.provider(model)
    demo = api.post("/api/providers", {"name": unique("demo"), "kind": "demo"})["name"]
    open_console(page, f"{agent}/config/models/")
    expect(page.locator("[data-profile]")).to_have_count(9)
    page.locator("[data-profile=light] > summary").click()
    light = page.locator("[data-choice=light]")
    expect(light.get_by_label("Model", exact=True)).to_be_hidden()
    light.get_by_label("Provider").select_option(demo)
    expect(light.get_by_label("Model", exact=True)).to_be_visible()
    expect(light.get_by_label("Temperature")).to_have_count(0)

    light.get_by_label("Provider").select_option(provider)
    expect(light.locator("datalist option")).to_have_count(2)
    light.get_by_label("Model", exact=True).fill("fake-large")
    light.get_by_text("Options").click()
    expect(light.get_by_label("Context length")).to_have_value("128000")
    expect(light.get_by_label("Reasoning summary")).to_have_count(0)
    light.get_by_label("Answer detail").select_option("low")
    page.locator("[data-profile=light]").get_by_text("Fallback model").click()
    page.select_option('[name="light.fallback.provider"]', demo)
    page.fill('[name="light.fallback.model"]', "any name")
    press(page, "Save")
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    saved = api.get(f"/api/agents/{agent}")["models"]["light"]
    assert (saved["context_length"], saved["options"]) == (128_000, {"verbosity": "low"})
    assert saved["fallback"]["model"] == "any name"


def test_the_second_of_two_editors_sees_both_texts_and_keeps_their_own(new_page, open_console, api, model):
    agent, first, second = api.agent(model), new_page(), new_page()
    for page, text in ((first, "First text"), (second, "Second text")):
        open_console(page, f"{agent}/config/documents/")
        page.get_by_label("MISSION.md").fill(text)
    first.get_by_label("SOUL.md").fill("Only the first wrote this")
    press(first, "Save")
    expect(first.get_by_text("Saved as version 2")).to_be_visible()

    press(second, "Save")
    expect(second.locator(".rt-clash pre")).to_have_text(["First text", "Second text"])
    expect(second.get_by_label("MISSION.md")).to_have_value("Second text")
    assert api.get(f"/api/agents/{agent}")["instructions"] == "First text"
    press(second, "Save")
    expect(second.get_by_text("Saved as version 3")).to_be_visible()
    saved = api.get(f"/api/agents/{agent}")
    assert (saved["instructions"], saved["soul"]) == ("Second text", "Only the first wrote this")


def test_compare_two_versions_and_restore_one(page, open_console, api, model):
    agent = api.agent(model, instructions="Refund within thirty days.")
    api.patch(f"/api/agents/{agent}", {"instructions": "Refund within sixty days."})
    api.patch(f"/api/agents/{agent}", {"role": "Clerk"})
    open_console(page, f"{agent}/config/versions/")
    page.get_by_label("From version").select_option("1")
    press(page, "Compare")
    expect(page.locator(".rt-diff caption")).to_have_text(["role", "MISSION.md"])
    expect(page.locator(".rt-diff del")).to_have_text("thirty")
    expect(page.locator(".rt-diff ins")).to_have_text("sixty")
    press(page, "Restore version 1")
    expect(page.get_by_text("Restored from 1")).to_be_visible()
    restored = api.get(f"/api/agents/{agent}")
    assert (restored["version"], restored["instructions"]) == (4, "Refund within thirty days.")


def test_scale_stop_and_delete(page, open_console, api, model):
    agent = api.agent(model)
    open_console(page, f"{agent}/")
    press(page, "Scale")
    page.get_by_label("Minimum replicas").fill("30")
    press(page, "Apply")
    expect(page.get_by_text("Must be at most max_replicas")).to_be_visible()
    page.get_by_label("Maximum replicas").fill("30")
    press(page, "Apply")
    expect(page.get_by_text("30 to 30")).to_be_visible()

    press(page, "Delete")
    expect(page.get_by_role("button", name="Delete for good")).to_be_disabled()
    press(page, "Cancel")
    press(page, "Stop")
    expect(page.get_by_role("button", name="Start")).to_be_visible()
    press(page, "Delete")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    press(page, "Delete for good")
    expect(page).to_have_url(re.compile("/admin/agents/agent/$"))
    assert api.request("GET", f"/api/agents/{agent}").status_code == 404


def test_no_page_is_wider_than_a_phone(new_page, open_console, server, api, model):
    agent = api.agent(model, name=unique("W" * 100), instructions="x" * 500)
    api.patch(f"/api/agents/{agent}", {"instructions": "y" * 500})
    page = new_page(viewport={"width": 375, "height": 700})
    open_console(page, "")
    sections = ("identity/", "documents/", "models/", "versions/", "versions/?from=1", "versions/?version=1")
    tabs = ("", "knowledge/", "users/", "channels/", *(f"config/{section}" for section in sections))
    for path in ("", "add/", *(f"{agent}/{tab}" for tab in tabs)):
        assert page.goto(f"{server.url}/admin/agents/agent/{path}").ok
        expect(page.locator(".rt-page")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
    assert page.get_by_role("navigation", name="Agent").evaluate("tabs => tabs.scrollWidth <= tabs.clientWidth")
