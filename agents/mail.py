"""Outgoing email. `queue_mail` stores a row in the caller's transaction, and a Celery task sends it."""

import json
import logging
import smtplib
import threading
from contextlib import suppress
from email.utils import parseaddr

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.db import connection, transaction
from django.utils import timezone
from django.utils.text import Truncator

from agents.models import OutgoingMail
from agents.process import sql
from agents.process.wake import wake
from agents.secrets import decrypt, encrypt

logger = logging.getLogger(__name__)

RETRY_SECONDS = (60, 300, 1800, 7200, 21600)  # after each failed attempt but the last
LEASE_SECONDS = 300  # longer than a whole SMTP dialogue with each step just inside EMAIL_TIMEOUT
_SUBJECT_LENGTH = 120

_CLAIM = (
    f"UPDATE agents_outgoingmail SET due = {sql.CLOCK} + {LEASE_SECONDS}, attempts = attempts + 1"
    f" WHERE id = (SELECT id FROM agents_outgoingmail WHERE due <= (SELECT {sql.CLOCK}) ORDER BY due, id LIMIT 1"
    f"{sql.lock('agents_outgoingmail')}) RETURNING id"
)
_sending = threading.Lock()


def queue_mail(recipient: str, subject: str, body: str) -> OutgoingMail | None:
    """None without EMAIL_URL, so that setting it later sends nothing old."""
    if not settings.SENDS_EMAIL:
        return None
    mail = OutgoingMail.objects.create(recipient=recipient, encrypted_content=encrypt(json.dumps([subject, body])))
    transaction.on_commit(lambda: wake("agents.tasks.send_mail"), robust=True)
    return mail


def send_due_mail() -> None:
    # One sender in a process, so that a mail server that hangs cannot take all the worker's threads.
    if not (settings.SENDS_EMAIL and _sending.acquire(blocking=False)):
        return
    try:
        while mail := _claim():
            connection.close()
            _attempt(mail)
    finally:
        _sending.release()


@transaction.atomic
def _claim() -> OutgoingMail | None:
    claimed = sql.one(_CLAIM)
    return OutgoingMail.objects.get(pk=claimed[0]) if claimed else None


def _attempt(mail: OutgoingMail) -> None:
    if mail.attempts > len(RETRY_SECONDS) + 1:
        _fail(mail, "Retinue stopped during the last attempt, so the email may not have been sent.")
        return
    try:
        _deliver(mail)
    except Exception as error:
        _fail(mail, _cause(error))
    else:  # true whoever holds the lease by now
        sent = OutgoingMail.objects.filter(pk=mail.pk)
        sent.update(sent_at=timezone.now(), due=None, error="", encrypted_content="")


def _fail(mail: OutgoingMail, cause: str) -> None:
    logger.warning("Email %s was not sent on attempt %s: %s", mail.pk, mail.attempts, cause)
    if mail.attempts <= len(RETRY_SECONDS):
        outcome = f"due = {sql.CLOCK} + {RETRY_SECONDS[mail.attempts - 1]}"
    else:
        outcome = "due = NULL, encrypted_content = ''"
    sql.rows(
        f"UPDATE agents_outgoingmail SET {outcome}, error = %s WHERE id = %s AND attempts = %s AND due IS NOT NULL",
        cause,
        mail.pk,
        mail.attempts,
    )


def _deliver(mail: OutgoingMail) -> None:
    subject, body = json.loads(decrypt(mail.encrypted_content))
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    headers = {
        # The same on every attempt, so that a mailbox can drop the copy that an unclear outcome leads to.
        "Message-ID": f"<{mail.pk}.{mail.created_at:%Y%m%d%H%M%S%f}@{domain}>",
        "Auto-Submitted": "auto-generated",
    }
    # A reader would decode "=?", which opens an encoded word.
    subject = _one_line(subject, _SUBJECT_LENGTH).replace("=?", "= ?")
    body = "\n".join(body.splitlines())  # Django takes every kind of line break for one that SMTP knows
    server = get_connection()
    try:
        server.open()
        server.send_messages([EmailMessage(subject, body, to=[mail.recipient], headers=headers)])
    finally:
        with suppress(OSError):  # a failed goodbye changes nothing
            server.close()


def _cause(error: Exception) -> str:
    match error:
        case smtplib.SMTPAuthenticationError():  # the server's own words may quote the credentials
            return "The mail server refused the user name or password in EMAIL_URL."
        case smtplib.SMTPRecipientsRefused():
            code, words = next(iter(error.recipients.values()))
            cause = f"The mail server refused the address: {code} {words.decode(errors='replace')}"
        case smtplib.SMTPResponseException(smtp_error=bytes(words)):
            cause = f"The mail server answered: {error.smtp_code} {words.decode(errors='replace')}"
        case OSError():
            cause = f"The connection to the mail server failed: {error}"
        case _:
            cause = f"{type(error).__name__}: {error}"
    password = settings.EMAIL_HOST_PASSWORD
    return _one_line(cause.replace(password, "[hidden]") if password else cause, 300)


def _one_line(text: str, length: int) -> str:
    printable = "".join(character for character in " ".join(text.split()) if character.isprintable())
    return Truncator(printable).chars(length)[: 2 * length]  # it does not count combining marks
