from playwright.sync_api import expect

from tests.agents.sign_in.conftest import NEW_PASSWORD, totp
from tests.support.api import PASSWORD, unique
from tests.support.fake_identity import CLIENT_ID, CLIENT_SECRET


def test_from_an_operators_invitation_to_a_member_signing_in_and_out(server, api, model, identity, new_page):
    email, member, agent = f"{unique('admin')}@example.com", f"{unique('ada')}@example.com", api.agent(model)
    api.call("POST", "/api/operators", {"email": email, "administrator": True})
    console = new_page()
    console.goto(api.call("POST", f"/api/operators/{email}/password-link")["url"])
    console.fill("[name=password]", PASSWORD)
    console.fill("[name=repeated]", PASSWORD)
    console.get_by_role("button", name="Save and sign in").click()

    console.get_by_role("link", name="Your two-factor").click()
    console.get_by_label("Your password").fill(PASSWORD)
    console.get_by_role("button", name="Set up two-factor").click()
    console.fill("[name=code]", totp(console.inner_text("#key")))
    console.get_by_role("button", name="Turn on").click()
    code = console.inner_text("#codes").split()[0]
    console.context.clear_cookies()
    console.goto(f"{server.url}/admin/sign-in/add/openid_connect/")
    console.fill("[name=username]", email)
    console.fill("[name=password]", PASSWORD)
    console.press("[name=password]", "Enter")
    console.fill("[name=code]", code)
    console.press("[name=code]", "Enter")

    callback, name = console.inner_text("#callback"), unique("Acme")
    typed = {"name": name, "server_url": identity.origin, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    for field, value in typed.items():
        console.fill(f"[name={field}]", value)
    console.get_by_role("button", name="Save").click()
    expect(console.get_by_role("cell", name=callback)).to_be_visible()

    api.call("POST", f"/api/agents/{agent}/users", {"email": member, "password": NEW_PASSWORD})
    identity.emails = {member: True}
    chat = new_page()
    chat.goto(f"http://localhost:{server.port}/chat/{agent}")  # not the callback's host, so cookies are not shared
    chat.get_by_role("link", name=f"Continue with {name}").click()
    expect(chat).to_have_url(f"http://localhost:{server.port}/chat/{agent}")
    assert identity.asked[0]["redirect_uri"] == callback
    chat.get_by_role("button", name="I understand").click()
    chat.get_by_role("textbox").fill("Hi")
    chat.keyboard.press("Enter")
    expect(chat.get_by_text("Hello there.").first).to_be_visible()
    chat.get_by_role("button", name="Sign out").click()
    expect(chat.get_by_role("button", name="Sign in")).to_be_visible()
    api.call("DELETE", f"/api/sso-providers/{callback.split('/')[-2]}")
