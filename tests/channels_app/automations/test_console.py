from playwright.sync_api import expect

from tests.channels_app.automations.hooks import release
from tests.support.fake_model import say


def test_an_editor_sets_up_previews_and_reruns_an_automation(hook, api, server, model, slack, page, sign_in):
    model.respond = lambda body: say("**Widgets 1.4** is out.\n\n- Export to CSV <img src=x onerror=boom()>")
    editor = api.operator()
    api.call("PUT", f"/api/agents/{hook.agent}/roles/{editor}", {"roles": ["editor"]})
    sign_in(page, server, editor)
    page.goto(f"{server.url}/admin/agents/agent/{hook.agent}/channels/")
    page.get_by_role("link", name="New automation").click()
    page.get_by_label("Name").fill("Release notes")
    page.get_by_label("Slack channel id").fill("#releases")
    page.get_by_role("button", name="Create automation").click()
    expect(page.locator(".rt-error")).to_contain_text("not its name")
    page.get_by_label("Slack channel id").fill("C1")
    page.get_by_role("button", name="Create automation").click()
    hook.url, hook.secret = page.inner_text("#webhook-url"), page.inner_text("#secret")
    page.wait_for_url("**/webhook/")
    page.reload()
    assert hook.secret not in page.content()

    page.get_by_role("link", name="Preview").click()
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#progress .rt-prose strong")).to_have_text("Widgets 1.4")
    expect(page.locator("#progress")).to_contain_text("The filters match.")
    assert slack.posts() == []

    run = hook.deliver(release("edited", notes="private words"))
    page.get_by_role("link", name="Definition").click()
    page.get_by_label("my own filters").check()
    page.get_by_label("Fields").fill('{"action": ["published", "edited"]}')
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved as revision 2.")).to_be_visible()
    expect(page.locator("summary", has_text="Revision 1")).to_be_visible()

    page.get_by_role("link", name="Runs").click()
    expect(page.locator("#progress")).to_contain_text('action is not "published".')
    page.get_by_role("link", name=f"Run {run}").click()
    page.get_by_role("button", name="Re-run").click()
    page.get_by_role("button", name="Run again").click()
    expect(page.locator("#progress .rt-badge")).to_have_text("Posted")
    assert len(slack.posts()) == 1
    assert "private words" not in page.content()
    assert "Widgets 1.4" not in page.content()

    page.get_by_role("button", name="Switch off").click()
    page.goto(f"{server.url}/admin/automations/")
    expect(page.get_by_role("row", name="Release notes")).to_contain_text("Off")
