import re
from threading import Event

from playwright.sync_api import expect

from tests.support.fake_model import fail, say
from tests.support.judging import Scene

PHONE = {"viewport": {"width": 360, "height": 700}}
GAP = "box => box.scrollHeight - box.clientHeight - box.scrollTop"


def test_the_empty_chat_shows_the_agent_in_its_own_design(open_chat, operator, model):
    design = '---\ncolors:\n  primary: "#ffcc00"\n---\n'
    fields = {"role": "<b>Support</b>", "description": "I **help**.", "avatar_url": f"{model.origin}/me.svg"}
    picture = {
        "content_type": "image/svg+xml",
        "body": '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>',
    }
    agent = operator.agent(model, design=design, **fields)
    chat = open_chat(agent, prepare=lambda page: page.route("**/me.svg", lambda route: route.fulfill(**picture)))
    welcome = chat.page.locator(".welcome")
    expect(welcome).to_contain_text("<b>Support</b>")
    expect(welcome.locator("strong")).to_have_text("help")
    expect(welcome.locator("img")).to_have_js_property("naturalWidth", 9)
    chat.ask("Hi")
    expect(welcome).to_be_hidden()
    expect(chat.asked).to_have_css("background-color", "rgb(255, 204, 0)")
    expect(chat.asked).to_have_css("color", "rgb(0, 0, 0)")
    chat.page.emulate_media(color_scheme="dark")
    expect(chat.page.locator(".chat")).to_have_css("background-color", "rgb(23, 23, 28)")
    chat.page.get_by_role("link", name="Back to the console").click()
    expect(chat.page).to_have_title(re.compile(operator.server.api.get(f"/api/agents/{agent}")["name"]))
    expect(chat.page).to_have_url(re.compile("/admin/"))


def test_markdown_streams_and_code_can_be_copied_without_the_clipboard_api(open_chat, agent, model):
    model.script(say("First **bold**\n\n|a|b|\n|-|-|\n|1|2|\n\n- x\n- y\n\n```py\nif a < ", gate := Event(), "b:\n```"))
    chat = open_chat(agent, prepare=lambda page: page.add_init_script("delete Navigator.prototype.clipboard"))
    chat.say("Hi")
    expect(chat.replies.locator("pre")).to_have_text("if a <")
    paragraph = chat.replies.locator("p").element_handle()
    gate.set()
    expect(chat.button("Copy reply")).to_be_visible()
    assert paragraph.evaluate("p => p.isConnected"), "finished blocks are not drawn again"
    expect(chat.replies.locator("td")).to_have_text(["1", "2"])
    expect(chat.replies.locator("li")).to_have_text(["x", "y"])
    chat.button("Copy").click()
    expect(chat.button("Copied")).to_be_visible()
    chat.field.press("ControlOrMeta+v")
    expect(chat.field).to_have_value("if a < b:")


def test_hostile_text_is_inert_and_fetches_nothing_even_without_the_policy(open_chat, operator, model):
    leak = f"{model.origin}/leak"
    text = (
        f"<img src={leak} onerror=window.ran=1>\n\n<script>window.ran=1</script>\n\n<style>@import '{leak}'</style>\n\n"
        f"[a](javascript:window.ran=1) [b](JaVa&#115;cript:x) [c](data:text/html,x) <javascript:x>\n\n"
        f'![chart]({leak}?secret=4711) ![x"onerror="window.ran=1](x) [site]({model.origin}/page)\n\n'
        '```"><img/src=x>\ncode\n```'
    )
    model.script(say(*re.findall(".{1,9}", text, re.DOTALL), gap=0.005), say(">" * 5000 + " deep"))
    agent, requested = operator.agent(model, description=text), []
    chat = open_chat(agent, bypass_csp=True, prepare=lambda page: page.on("request", lambda r: requested.append(r.url)))
    chat.ask(text)
    expect(chat.replies).to_contain_text(f"<img src={leak} onerror=window.ran=1>")
    assert chat.page.locator(".chat :is(img, script, style)").count() == 0
    links = chat.replies.locator("a").evaluate_all("all => all.map(a => [a.href, a.target, a.rel])")
    assert all(
        href.startswith(model.origin) and target == "_blank" and "noopener" in rel for href, target, rel in links
    )
    expect(chat.replies.get_by_role("link", name="Image: chart")).to_be_visible()
    chat.ask("Deeper")
    expect(chat.replies.last).to_contain_text("deep")
    assert chat.page.evaluate("window.ran") is None
    assert [url for url in requested if "/static/" not in url and "/chat/" not in url] == []


def test_past_conversations_are_paged_and_follow_the_address(open_chat, open_socket, agent):
    socket = open_socket(agent)
    for number in range(32):
        socket.say(f"Topic {number}")
    chat = open_chat(agent)
    expect(chat.past).to_have_count(30)
    chat.button("Show older").click()
    expect(chat.past).to_have_text([f"Topic {number}" for number in range(31, -1, -1)])
    chat.past.last.click()
    expect(chat.replies).to_have_text(["Hello there."])
    chat.field.fill("A draft")
    chat.button("New chat").click()
    expect(chat.asked).to_have_count(0)
    chat.ask("Fresh")
    expect(chat.past.first).to_have_text("Fresh")
    chat.page.go_back()
    expect(chat.asked).to_have_text(["Topic 0"])
    expect(chat.field).to_have_value("A draft")
    chat.page.goto(chat.page.url + "0")
    expect(chat.problem).to_have_text("There is no such conversation.")
    chat.ask("Still works")


def test_messages_queue_in_order_and_stop_ends_only_the_running_reply(open_chat, agent, model):
    model.script(say("Half", Event()), say("Second", Event()), say("Third"))
    chat = open_chat(agent)
    for text in "abc":
        chat.say(text)
    expect(chat.replies).to_have_text(["Half"])
    expect(chat.page.get_by_text("Queued")).to_have_count(2)
    chat.button("Stop").click()
    expect(chat.replies).to_have_text(["Half", "Second"])
    chat.field.press("Escape")
    expect(chat.replies).to_have_text(["Half", "Second", "Third"])
    expect(chat.asked).to_have_text(["a", "b", "c"])
    expect(chat.page.get_by_text("Stopped.", exact=True)).to_have_count(2)
    expect(chat.button("Stop")).to_be_hidden()


def test_a_tool_shows_in_a_line_and_a_failure_can_be_tried_again(open_chat, operator, model):
    model.script(fail(401, "Wrong key"), say(calls=[("a", "current_time", "{}")]), say("Noon."))
    chat = open_chat(operator.agent(model, tools={"allowed": ["current_time"]}))
    chat.say("Time?")
    expect(chat.page.locator(".failure")).to_contain_text(re.compile("something went wrong.*Wrong key"))
    chat.button("Try again").click()
    expect(chat.replies).to_have_text(["", "Noon."])
    expect(chat.page.get_by_text("Used current_time")).to_be_visible()
    expect(chat.button("Try again")).to_be_hidden()


def test_an_operator_sees_which_guardrail_declined_a_message(open_chat, operator, model):
    Scene(model, {"wager": 1}, [say("Not that.")])
    chat = open_chat(operator.agent(model, guardrails={"stay_on_topic": False, "rules": ["No bets"]}))
    chat.ask("Place a wager")
    expect(chat.replies).to_have_text(["Not that."])
    expect(chat.page.locator(".cause")).to_have_text("Guardrail 1 stopped the message: No bets")


def test_text_that_is_too_long_or_refused_stays_in_the_field(open_chat, agent, api):
    chat = open_chat(agent)
    chat.say("long " * 6401)
    expect(chat.problem).to_contain_text("too long")
    expect(chat.field).to_have_value("long " * 6401)
    api.post(f"/api/agents/{agent}/stop")
    chat.say("Anyone?")
    expect(chat.banner).to_contain_text("This agent is stopped")
    expect(chat.field).to_have_value("Anyone?")
    chat.page.reload()
    expect(chat.banner).to_contain_text("This agent is stopped")
    api.post(f"/api/agents/{agent}/start")
    chat.confirm()
    chat.field.press("Enter")
    expect(chat.replies).to_have_text(["Hello there."])
    expect(chat.asked).to_have_text(["Anyone?"])
    expect(chat.banner).to_be_empty()


def test_scrolling_follows_the_reply_until_the_reader_scrolls_up(open_chat, agent, model):
    lines, gates = "Line\n\n" * 60, [Event(), Event()]
    model.script(say(lines + "One\n\n", gates[0], lines + "Two\n\n", gates[1], lines + "Three"))
    chat = open_chat(agent)
    scroller = chat.page.get_by_role("region", name="Conversation")
    chat.say("Go")
    expect(chat.replies.get_by_text("One")).to_be_in_viewport()
    scroller.hover()
    chat.page.mouse.wheel(0, -600)
    expect(chat.button("Jump to the latest message")).to_be_visible()
    gates[0].set()
    expect(chat.replies).to_contain_text("Two")
    assert scroller.evaluate(GAP) > 2000
    chat.button("Jump to the latest message").click()
    gates[1].set()
    expect(chat.replies.get_by_text("Three")).to_be_in_viewport()


def test_on_a_phone_conversations_are_in_a_drawer_and_nothing_overflows(open_chat, agent, model):
    model.script(say(f"{'w' * 200}\n\n```\n{'c' * 200}\n```\n\n|{'t' * 200}|\n|-|\n|1|"))
    chat = open_chat(agent, reduced_motion="reduce", **PHONE)
    chat.ask("u" * 200)
    assert chat.page.locator(".scroller").evaluate("box => box.scrollWidth") <= 360
    drawer = chat.page.get_by_role("navigation")
    expect(drawer).to_be_hidden()
    chat.button("Conversations").click()
    expect(chat.button("Close conversations")).to_be_focused()
    expect(drawer).to_have_css("transition-duration", "0s")
    chat.page.keyboard.press("Escape")
    expect(drawer).to_be_hidden()
    expect(chat.button("Conversations")).to_be_focused()
    expect(chat.button("Conversations")).to_have_css("outline-style", "solid")


def test_enter_sends_but_not_with_shift_or_while_composing(open_chat, agent, model):
    chat = open_chat(agent)
    chat.confirm()
    keys = chat.page.keyboard
    keys.type("one")
    keys.press("Shift+Enter")
    input_method = chat.page.context.new_cdp_session(chat.page)
    input_method.send("Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2})
    input_method.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    keys.insert_text("你")
    expect(chat.field).to_have_value("one\n你")
    keys.press("Enter")
    expect(chat.replies).to_have_text(["Hello there."])
    assert model.requests[0]["messages"][-1]["content"] == "one\n你"


def test_a_reply_is_announced_once_when_it_is_finished(open_chat, agent, model):
    model.script(say("**One** ", gate := Event(), "two"))
    chat = open_chat(agent)
    log = chat.page.get_by_role("log")
    log.evaluate("""log => {
        window.said = [];
        new MutationObserver(() => said.push(log.textContent)).observe(log, { childList: true, subtree: true });
    }""")
    chat.say("Hi")
    expect(chat.replies).to_have_text(["One"])
    gate.set()
    expect(log).to_contain_text("One two")
    assert len(chat.page.evaluate("said")) == 1
    chat.page.reload()
    expect(chat.replies).to_have_text(["One two"])
    expect(log).to_be_empty()


def test_each_paragraph_takes_its_own_direction(open_chat, agent, model):
    model.script(say("שלום עולם\n\nHello"))
    chat = open_chat(agent)
    chat.ask("مرحبا")
    expect(chat.asked).to_have_css("direction", "rtl")
    expect(chat.replies.locator("p").first).to_have_css("direction", "rtl")
    expect(chat.replies.locator("p").last).to_have_css("direction", "ltr")
