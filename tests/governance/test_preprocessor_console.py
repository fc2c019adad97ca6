"""The pre-processor's page in Chromium, against a real server."""

import pytest
from playwright.sync_api import expect

from governance.preprocessor.examples import EXAMPLES


@pytest.fixture
def agent(page, server, api, model, sign_in):
    """The path of an agent whose page is open."""
    id = api.agent(model, tools={"allowed": ["current_time"]})
    sign_in(page, server, api.operator(administrator=True))
    page.goto(f"{server.url}/admin/agents/agent/{id}/config/pre-processor/")
    return f"/api/agents/{id}"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def editor(page):
    return page.get_by_label("Script", exact=True)


def test_try_an_example_then_save_it_then_remove_it(page, api, agent):
    page.get_by_label("Language").select_option("javascript")
    page.get_by_label("Run", exact=True).select_option("once")
    press(page, "Use the example")
    page.get_by_label("Variables (JSON)").fill('{"note": "<img src=x onerror=alert(1)>"}')
    press(page, "Test Execution")
    expect(page.locator("[data-changed=input] pre")).to_have_text("My card is [card number].")
    expect(page.locator("[data-changed=variables]")).to_contain_text("<img src=x")
    assert api.get(agent)["preprocessor"] is None
    press(page, "Save")
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    script = {"language": "javascript", "source": EXAMPLES["javascript"], "mode": "once"}
    assert api.get(agent)["preprocessor"] == {**script, "timeout_seconds": 10, "memory_mb": 64}
    press(page, "Save")
    expect(page.get_by_text("Nothing changed")).to_be_visible()
    press(page, "Remove")
    press(page, "Remove script")
    expect(editor(page)).to_have_value("")
    assert api.get(agent)["preprocessor"] is None


def test_the_failing_line_is_marked_after_a_test_and_after_a_refused_save(page, api, agent):
    editor(page).fill("\nprint('so far')\nreturn 1 / 0")
    editor(page).press("Control+Enter")
    expect(page.locator("#script-result")).to_contain_text("Failed on line 3. ZeroDivisionError")
    expect(page.locator("[data-output] pre")).to_have_text("so far")
    expect(page.locator(".failed")).to_have_text("3")
    editor(page).fill("\nx = = 1\ny = 2")
    expect(page.locator(".failed")).to_have_count(0)
    press(page, "Save")
    expect(page.locator(".failed")).to_have_text("2")
    expect(editor(page)).to_have_value("\nx = = 1\ny = 2")
    assert api.get(agent)["preprocessor"] is None


def test_bad_sample_input_is_named(page, agent):
    editor(page).fill("return {'reject': 'Closed.'}")
    for typed, words in (("{", "Variables (JSON): Enter a valid"), ("[1]", "Variables (JSON): Exp"), ("", "Closed.")):
        page.get_by_label("Variables (JSON)").fill(typed)
        press(page, "Test Execution")
        expect(page.locator("#script-result")).to_contain_text(words)


def test_tab_indents_and_never_traps_the_keyboard(page, agent):
    page.get_by_role("button", name="Use the example").focus()
    page.keyboard.press("Tab")
    expect(editor(page)).to_be_focused()
    page.keyboard.press("Tab")
    expect(editor(page)).not_to_be_focused()
    editor(page).click()
    page.keyboard.type("if input:\npass\n")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("x")
    expect(editor(page)).to_have_value("if input:\n    pass\nx")
    page.keyboard.press("Control+a")
    page.keyboard.press("Tab")
    expect(editor(page)).to_have_value("    if input:\n        pass\n    x")
    expect(page.locator(".rt-script-lines span")).to_have_text(["1", "2", "3"])
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(editor(page)).not_to_be_focused()
