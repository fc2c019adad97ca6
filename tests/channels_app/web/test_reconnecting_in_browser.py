from threading import Event

from playwright.sync_api import expect

from tests.channels_app.web.conftest import Operator
from tests.support.api import PASSWORD
from tests.support.fake_model import say


def test_a_reload_in_the_middle_of_a_reply_loses_nothing(open_chat, agent, model):
    model.script(say("One 😀 ", gate := Event(), "two ", last := Event(), "three"))
    chat = open_chat(agent)
    chat.say("Count")
    expect(chat.replies).to_have_text(["One 😀"])
    chat.field.fill("Half a thought")
    chat.page.reload()
    expect(chat.replies).to_have_text(["One 😀"])
    gate.set()
    expect(chat.replies).to_have_text(["One 😀 two"])
    last.set()
    expect(chat.replies).to_have_text(["One 😀 two three"])
    expect(chat.field).to_have_value("Half a thought")
    assert len(model.requests) == 1


def test_a_first_message_whose_acknowledgement_is_lost_is_answered_once(open_chat, agent, model):
    cut = []

    def lose_first_acknowledgement(client):
        server = client.connect_to_server()

        def pass_on(frame):
            if not cut and '"accepted"' in frame:
                cut.append(client)
                client.close()
            elif client not in cut:
                client.send(frame)

        server.on_message(pass_on)

    chat = open_chat(agent, prepare=lambda page: page.route_web_socket("**/ws/**", lose_first_acknowledgement))
    chat.say("One")
    chat.say("Two")
    expect(chat.button("Copy reply")).to_have_count(2)
    expect(chat.asked).to_have_text(["One", "Two"])
    expect(chat.past).to_have_text(["One"])
    assert cut
    assert len(model.requests) == 2


def test_the_chat_carries_on_across_a_crash_of_the_server(open_chat, deployment, model):
    server = deployment.serve()
    person = Operator(server)
    model.script(say("Lost words", Event()), say("Whole ", gate := Event(), "reply"), say("Second"))
    chat = open_chat(person.agent(model), person)
    chat.say("One")
    expect(chat.replies).to_have_text(["Lost words"])
    server.kill()
    expect(chat.banner).to_contain_text("Reconnecting")
    chat.say("Two")
    expect(chat.page.get_by_text("Not sent yet")).to_be_visible()
    deployment.serve(server.port)
    expect(chat.replies).to_have_text(["Whole"])
    gate.set()
    expect(chat.replies).to_have_text(["Whole reply", "Second"])
    expect(chat.asked).to_have_text(["One", "Two"])
    expect(chat.banner).to_be_empty()


def test_a_message_typed_while_signed_out_is_sent_after_signing_in(open_chat, server, model):
    person = Operator(server)
    chat = open_chat(person.agent(model), person)
    chat.ask("One")
    person.post("/admin/logout/")
    expect(chat.banner).to_contain_text("signed out")
    chat.say("Two")
    chat.page.get_by_role("link", name="Sign in").click()
    chat.page.fill("[name=username]", person.email)
    chat.page.fill("[name=password]", PASSWORD)
    chat.page.keyboard.press("Enter")
    expect(chat.replies).to_have_count(2)
    expect(chat.asked).to_have_text(["One", "Two"])
