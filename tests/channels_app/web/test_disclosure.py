from playwright.sync_api import expect


def test_the_socket_starts_no_conversation_until_the_current_text_is_confirmed(open_socket, agent, api, model):
    socket = open_socket(agent)
    text = socket.disclosure
    for socket.disclosure in ("", "Something else"):
        error = socket.say("Hi")["error"]
        assert (error["code"], error["disclosure"]["text"]) == ("disclosure_required", text)
    assert api.get(f"/api/agents/{agent}/conversations")["results"] == model.requests == []
    socket.disclosure = text
    conversation = socket.say("Hi")["conversation"]
    socket.until("done")
    socket.disclosure = ""
    assert socket.say("More", conversation)["type"] == "accepted"
    logged = [(event["type"], event["text"]) for event in api.events(conversation)[:3]]
    assert logged == [("disclosure.presented", text), ("disclosure.confirmed", text), ("message", "Hi")]


def test_the_banner_blocks_each_new_conversation_until_enter(open_chat, agent):
    chat = open_chat(agent)
    keys, banner = chat.page.keyboard, chat.page.get_by_role("alertdialog")
    for text in ("One", "Two"):
        expect(banner).to_contain_text("You are talking to an AI")
        expect(chat.field).to_be_disabled()
        expect(chat.button("I understand")).to_be_focused()
        keys.press("Enter")
        keys.type(f"{text}\n")
        expect(chat.replies).to_have_text(["Hello there."])
        chat.page.reload()
        expect(chat.asked).to_have_text([text])
        expect(banner).to_be_hidden()
        chat.button("New chat").click()


def test_a_disclosure_switched_on_meanwhile_is_shown_and_the_message_is_kept(open_chat, operator, api, model):
    agent = operator.agent(model, transparency={"enabled": False})
    chat = open_chat(agent)
    chat.ask("No banner")
    chat.button("New chat").click()
    expect(chat.field).to_be_enabled()
    api.patch(f"/api/agents/{agent}", {"transparency": {"enabled": True, "level": "enhanced"}})
    chat.say("Hi")
    expect(chat.page.get_by_role("alertdialog")).to_contain_text("logged")
    expect(chat.field).to_have_value("Hi")
    chat.confirm()
    chat.page.keyboard.press("Enter")
    expect(chat.replies).to_have_text(["Hello there."])
