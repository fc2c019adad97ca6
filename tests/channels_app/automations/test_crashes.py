import threading

import pytest
import redis

from tests.channels_app.automations.hooks import Hook, release
from tests.support.fake_model import say
from tests.support.server import CLUSTER, eventually


@pytest.mark.parametrize("moment", ["generating", "posting"])
def test_a_kill_in_mid_run_gives_one_post(deployment, model, slack, moment):
    server = deployment.serve()
    hook, held = Hook(server.api, model, slack), threading.Event()
    if moment == "generating":
        model.script(say("Lost ", held, "words."))
    else:
        slack.fail("chat.postMessage", held)
    run = hook.deliver(release(), {"X-GitHub-Delivery": "one"})
    if CLUSTER:  # the wake-up is lost, so only beat can find the run
        eventually(lambda: redis.from_url(deployment.env["REDIS_URL"]).delete("celery"))
        deployment.start("worker")
        deployment.start("beat")
    eventually(lambda: model.requests if moment == "generating" else slack.called("chat.postMessage"), timeout=90)
    server.kill()
    held.set()
    deployment.serve(port=server.port)
    assert hook.deliver(release(), {"X-GitHub-Delivery": "one"}) == run
    assert hook.ended(run)["state"] == "posted"
    assert slack.texts() == ["Hello there."]
    assert len(model.requests) == (2 if moment == "generating" else 1)
