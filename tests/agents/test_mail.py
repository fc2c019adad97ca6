"""Email, against a real SMTP server on loopback."""

import email
import email.policy
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import environ
import pytest
from aiosmtpd.controller import Controller
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, connections, transaction

from agents import mail
from agents.models import OutgoingMail
from agents.notifications import notify_owner
from config.email_settings import email_settings
from tests.support.console import Operator
from tests.support.fake_model import say
from tests.support.rest import Rest
from tests.support.server import eventually, free_port


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.offered, self.recipients, self.answers = [], [], []
        self.goodbye, self.on_message = "221 Bye", lambda: None

    async def handle_DATA(self, server, session, envelope):
        self.on_message()
        self.recipients += envelope.rcpt_tos
        self.offered.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answers.pop(0) if self.answers else "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        return self.goodbye


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    controller = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="mail.test")
    controller.start()
    yield mailbox
    controller.stop()


@pytest.fixture
def configure(monkeypatch):
    def configure(url, sender="", public_url="https://agents.example.com"):
        monkeypatch.setenv("EMAIL_URL", url)
        monkeypatch.setenv("RETINUE_EMAIL_FROM", sender)
        return email_settings(environ.Env(), public_url)

    return configure


@pytest.fixture
def root(transactional_db, settings, configure, mailbox, monkeypatch):
    """Owns the agent `support`. No worker runs here, so the tests call `send_due_mail`."""
    for name, value in configure(mailbox.url).items():
        setattr(settings, name, value)
    monkeypatch.setattr(mail, "wake", lambda task: None)
    root = Rest.operator("root@example.com", administrator=True)
    root.agent("Support")
    return root


def send_after_waiting():
    OutgoingMail.objects.exclude(due=None).update(due=0)
    mail.send_due_mail()


def outcomes(root):
    return root.column("/api/notifications", "email")


def test_a_notification_is_emailed_once_with_no_connection_held(root, mailbox, settings):
    settings.PUBLIC_URL, mailbox.goodbye = "https://agents.example.com", "500 Gone"
    held, ours = [], connections["default"]
    mailbox.on_message = lambda: held.append(ours.connection)
    notify_owner("support", "Look at 退货")
    assert "Look" not in OutgoingMail.objects.get().encrypted_content
    mail.send_due_mail()
    send_after_waiting()
    (message,) = mailbox.offered
    assert (message["From"], message["Subject"]) == ("Retinue <retinue@agents.example.com>", "[Retinue] Look at 退货")
    assert "https://agents.example.com/admin/agents/notification/" in message.get_content()
    assert (mailbox.recipients, held) == (["root@example.com"], [None])
    assert outcomes(root) == [{"status": "sent", "error": ""}]
    assert OutgoingMail.objects.get().encrypted_content == ""


def test_nothing_is_sent_for_a_rollback_or_from_before_email_was_set_up(root, mailbox, settings):
    with transaction.atomic():
        notify_owner("support", "Undone")
        transaction.set_rollback(True)
    settings.SENDS_EMAIL = False
    notify_owner("support", "Old")
    settings.SENDS_EMAIL = True
    mail.send_due_mail()
    assert (mailbox.offered, outcomes(root)) == ([], [None])


@pytest.mark.parametrize(
    "text", ["a\r\nBcc: x@example.com\r\n\r\nb", "=?utf-8?q?a=0Ab?=", "é\u2028\x1b" * 900, "a\n.\nb", "退货" * 900]
)
def test_text_stays_text(root, mailbox, text):
    notify_owner("support", text)
    mail.send_due_mail()
    (message,) = mailbox.offered
    assert (mailbox.recipients, message["Bcc"]) == (["root@example.com"], None)
    assert message["Subject"].isprintable()
    assert len(message["Subject"].strip()) <= 120
    assert "\n".join(text.splitlines()) in message.get_content().replace("\r\n", "\n")


def test_a_failure_is_retried_after_a_wait_as_the_same_message(root, mailbox):
    mailbox.answers = ["451 Try later"]
    notify_owner("support", "Look")
    mail.send_due_mail()
    mail.send_due_mail()
    assert outcomes(root) == [{"status": "pending", "error": "The mail server answered: 451 Try later"}]
    send_after_waiting()
    first, second = mailbox.offered
    assert first["Message-ID"] == second["Message-ID"]
    assert outcomes(root) == [{"status": "sent", "error": ""}]


def test_after_six_failures_the_notification_says_why(root, mailbox, settings):
    settings.EMAIL_HOST_PASSWORD, mailbox.answers = "hunter2", ["554 <b>No</b> hunter2"] * 9
    ada = Operator("ada", administrator=True)
    notify_owner(ada.agent("Sales").pk, "Look")
    for _ in range(9):
        send_after_waiting()
    assert len(mailbox.offered) == 6
    page = ada.text("/admin/agents/notification/")
    assert "could not be sent. The mail server answered: 554 &lt;b&gt;No&lt;/b&gt; [hidden]" in page


def test_a_silent_server_times_out(root, settings):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.EMAIL_PORT, settings.EMAIL_TIMEOUT = silent.getsockname()[1], 0.1
        notify_owner("support", "Look")
        mail.send_due_mail()
    assert "timed out" in outcomes(root)[0]["error"]


def test_mail_that_a_dead_sender_claimed_waits_for_its_lease(root, mailbox):
    notify_owner("support", "Look")
    stalled = mail._claim()
    mail.send_due_mail()
    assert mailbox.offered == []
    send_after_waiting()
    mail._fail(stalled, "Too late")
    assert outcomes(root) == [{"status": "sent", "error": ""}]


def test_senders_that_race_claim_each_mail_once(root):
    def claim_all(_):
        try:
            return [each.pk for each in iter(mail._claim, None)]
        finally:
            connection.close()

    queued = [mail.queue_mail("a@example.com", "Hi", "Hi").pk for _ in range(30)]
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pk for claimed in pool.map(claim_all, range(4)) for pk in claimed) == queued


def test_a_broker_that_hangs_and_fails_costs_the_caller_nothing(root, monkeypatch, caplog):
    from agents.process.wake import wake
    from config.celery import app

    returned, asked = threading.Event(), []

    def send_task(name, **options):
        asked.append((name, returned.wait(30)))
        raise ConnectionError

    monkeypatch.setattr(mail, "wake", wake)
    monkeypatch.setattr(app, "send_task", send_task)
    notify_owner("support", "Look")
    returned.set()
    eventually(lambda: "waits for beat" in caplog.text)
    assert asked == [("agents.tasks.send_mail", True)]
    assert outcomes(root) == [{"status": "pending", "error": ""}]


@pytest.mark.parametrize(
    "url",
    [
        "mail.example.com",
        "smtp://",
        "https://u:hunter2@mail.example.com",
        "smtp://u:hunter2/x@mail.example.com",
        "smtp://u:hunter2@mail.example.com:port",
        "smtp://u:hunter2@mail.example.com?tls=1",
        "smtps://u:hunter2@mail.example.com:465",
    ],
)
def test_a_bad_url_is_refused_without_quoting_it(configure, url):
    with pytest.raises(ImproperlyConfigured, match="EMAIL_URL") as refusal:
        configure(url)
    assert "hunter2" not in str(refusal.value)


def test_the_port_and_the_sender_have_defaults(configure):
    ports = [configure(f"{scheme}://mail.example.com")["EMAIL_PORT"] for scheme in ("smtp", "smtp+tls", "smtp+ssl")]
    assert ports == [25, 587, 465]
    assert configure("smtp://mail", public_url="")["DEFAULT_FROM_EMAIL"] == "Retinue <retinue@localhost>"
    assert configure("smtp://mail", "Ops <ops@example.com>")["DEFAULT_FROM_EMAIL"] == "Ops <ops@example.com>"
    with pytest.raises(ImproperlyConfigured, match="RETINUE_EMAIL_FROM"):
        configure("smtp://mail", "Ops")


def test_a_bad_url_stops_start_up(deployment):
    result = deployment.run("serve", "--port", "0", EMAIL_URL="mail.example.com")
    assert result.returncode == 1
    assert result.stderr.startswith("Retinue cannot start: EMAIL_URL must")


HURRIED = """
from config.settings import *
from celery.signals import task_prerun

CELERY_BEAT_SCHEDULE["tend-quotas"]["schedule"] = 0.3
CELERY_BEAT_SCHEDULE["send-mail"]["schedule"] = {sweep}

@task_prerun.connect
def note_what_the_last_task_left(**_):
    from django.db import connection
    with open({notes!r}, "a") as notes:
        print("kept" if connection.connection else "returned", file=notes)
"""


@pytest.mark.parametrize("by", ["waking", "sweeping"])
def test_beat_and_a_worker_tell_the_owner_by_email(deployment, tmp_path, mailbox, model, by):
    hurried = HURRIED.format(sweep=3600 if by == "waking" else 0.3, notes=str(tmp_path / "notes"))
    (tmp_path / "hurried.py").write_text(hurried + ("CELERY_APP = 'gone.app'" if by == "sweeping" else ""))
    variables = {"DJANGO_SETTINGS_MODULE": "hurried", "PYTHONPATH": str(tmp_path), "EMAIL_URL": mailbox.url}
    api = deployment.serve(**variables).api
    if "REDIS_URL" in deployment.env:
        deployment.start("worker", **variables)
        deployment.start("beat", **variables)
    agent = api.agent(model)
    api.call("PUT", f"/api/agents/{agent}/quota", {"limit_tokens": 100, "period_days": 1})
    for count, usage in enumerate([(70, 10), (15, 5)], 1):
        model.script(say("Hi.", usage=usage))
        api.say(api.conversation(agent), "Hi")
        eventually(lambda count=count: len(mailbox.offered) >= count, timeout=60)
    first, second = (message.get_content() for message in mailbox.offered)
    assert ("reached 80%" in first, "reached 100%" in second) == (True, True)
    assert mailbox.recipients == [api.get("/api/me")["email"]] * 2
    assert set((tmp_path / "notes").read_text().split()) == {"returned"}
