import threading

import pytest

from tests.channels_app.slack.scene import AT, deliveries, echoing_agent, sees
from tests.support.fake_model import say
from tests.support.fake_slack import rate_limited
from tests.support.server import eventually

POST = "chat.postMessage"


def test_a_kill_at_any_step_of_sending_leaves_one_message(deployment, model, slack):
    server = deployment.serve()
    agent = echoing_agent(server.api, model)
    slack.connect(server.api, agent, socket=True)
    never = threading.Event()

    model.script(say("Half a", never))
    slack.say("q1", "DDRAFT")
    sees(slack, ["Half a …"], "DDRAFT")

    model.script(say("Half b", never))
    slack.fail(POST, never)
    slack.say("q2", "DUNHEARDDRAFT")
    sees(slack, ["Half b …"], "DUNHEARDDRAFT")

    slack.fail(POST, never)
    slack.say("q3", "DUNHEARD")
    sees(slack, ["re q3"], "DUNHEARD")

    slack.fail(POST, rate_limited(3))
    slack.say("q4", "DUNSENT")
    eventually(lambda: len(slack.called(POST)) == 4)

    server.kill()
    eventually(lambda: not slack.sockets)
    slack.say("q5", "DUNSEEN")
    api = deployment.serve().api
    eventually(lambda: len(deliveries(api, agent, "sent")) == 5)
    channels = ("DDRAFT", "DUNHEARDDRAFT", "DUNHEARD", "DUNSENT", "DUNSEEN")
    assert [slack.texts(channel) for channel in channels] == [[f"re q{number}"] for number in range(1, 6)]


@pytest.mark.cluster
def test_an_event_delivered_three_times_over_two_processes_is_one_turn(deployment, model, slack):
    first, second = deployment.serve(), deployment.serve()
    slack.connect(first.api, echoing_agent(first.api, model))
    urls = [slack.webhook_url, slack.webhook_url.replace(first.url, second.url)]
    event = slack.write(f"{AT} q1")
    payload = slack.callback(event)
    repeats = [
        threading.Thread(target=slack.deliver, args=[payload], kwargs={"url": urls[retry % 2], "retry": retry})
        for retry in range(3)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        for repeat in repeats:
            step(repeat)
    slack.deliver(slack.callback(slack.write("q2", thread=event["ts"])), url=urls[1], retry=2)
    sees(slack, ["re q1", "re q2"])
    assert len(model.requests) == 2


@pytest.mark.cluster
def test_one_process_holds_the_socket_and_another_takes_over(deployment, model, slack):
    holder = deployment.serve()
    slack.connect(holder.api, echoing_agent(holder.api, model), socket=True)
    deployment.serve()
    model.script(say("re ", "q1", gap=3))  # longer than a lease
    slack.say("q1", "D1")
    sees(slack, ["re q1"], "D1")
    assert len(slack.called("apps.connections.open")) == 2  # to test the token, and to connect
    holder.kill()
    eventually(lambda: not slack.sockets)
    slack.say("q2", "D1")
    sees(slack, ["re q1", "re q2"], "D1")
    assert len(slack.sockets) == 1
