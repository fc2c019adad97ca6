from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.people.access import EndUser
from sessions_app.conversations import start_conversation
from sessions_app.disclosures import log_disclosure
from tests.support.rest import Rest


def test_a_new_conversations_log_is_not_read_and_a_repeat_writes_nothing(db):
    Rest.operator("root@example.com", administrator=True).agent("Support")
    started = start_conversation("support", actor=EndUser("support", "visitor", "ada"), channel="web")

    def confirm():
        with CaptureQueriesContext(connection) as queries:
            assert [each.seq for each in log_disclosure(started.id, "confirmed")] == [1, 2]
        return [(query["sql"].split()[0], "sessions_app_event" in query["sql"]) for query in queries]

    assert [verb for verb, on_events in confirm() if on_events] == ["INSERT"]
    assert {verb for verb, _ in confirm()} == {"SELECT"}
