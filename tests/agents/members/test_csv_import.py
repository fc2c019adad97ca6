import random
import string

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from agents.members import csv_import
from agents.models import Member

PLAIN = "email,name\nzoe@example.com,Zoë Müller\nbob@example.com,Bob Ray\n"
SAME_PEOPLE = {
    "plain": PLAIN.encode(),
    "bom and crlf": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a bom": PLAIN.encode("utf-16-le"),
    "windows with semicolons": ("sep=;\n" + PLAIN.replace(",", ";")).encode("cp1252"),
    "title and blank rows": ("Staff, as of May\n\n" + PLAIN.replace("\n", "\n,\n")).encode(),
    "other headings": "Surname,First Name,E-Mail Address\nMüller,Zoë,ZOE@example.com\nRay,Bob,bob@example.com".encode(),
    "no header": "Zoë Müller,zoe@example.com\nBob Ray,bob@example.com".encode(),
    "mailboxes": '"Zoë Müller" <zoe@example.com>\nBob Ray <bob@example.com>'.encode(),
    "a To field": "Zoë Müller <zoe@example.com>; Bob Ray <bob@example.com>".encode(),
}


def upload(root, agent, data, query=""):
    return root.request("POST", f"{agent}/users/import{query}", raw=data, content_type="text/csv").json()


@pytest.mark.parametrize("form", SAME_PEOPLE)
def test_a_file_is_read_however_it_was_saved(root, agent, form):
    assert upload(root, agent, SAME_PEOPLE[form])["invalid"] == 0
    people = list(Member.objects.values_list("email", "display_name"))
    assert people == [("bob@example.com", "Bob Ray"), ("zoe@example.com", "Zoë Müller")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"email,work email\na@example.com,b@example.com", "could both be the email column"),
        (b"a@example.com,hunter2hunter2\nb@example.com,swordfish99", "unclear what column 2 holds"),
        (b'email,name\na@example.com,"Ada\nb@example.com,Bob\n', "line 2 is not closed"),
        (b"PK\x03\x04\0\0", "workbook"),
        (b"name\nAda", "No cell holds an email address"),
        (b"@" * 990, "No cell holds an email address"),
        (b"", "No cell holds an email address"),
    ],
)
def test_an_unclear_file_adds_nobody_and_says_why(root, agent, data, cause):
    assert cause in upload(root, agent, data)["error"]["message"]
    assert not Member.objects.exists()


def test_results_name_the_line_and_notes_what_was_left_out(root, agent):
    root.post("/api/groups", {"name": "A"})
    root.post("/api/groups", {"name": "B"})
    file = SimpleUploadedFile("u.csv", b"email,groups,phone\n\na@example.com,A;B,1\noops,,\nb@example.com,A,B,2\n")
    answer = Client().post(f"{agent}/users/import", {"file": file}, headers={"Authorization": f"Bearer {root.token}"})
    results = answer.json()["results"]
    assert [(each["row"], each["status"]) for each in results] == [(3, "created"), (4, "invalid"), (5, "invalid")]
    assert results[0]["user"]["groups"] == ["A", "B"]
    assert answer.json()["notes"] == ["Left out the column 'phone'."]


def test_an_encoding_is_named_when_guessed_and_can_be_given(root, agent):
    assert "cp1252" in upload(root, agent, PLAIN.encode("cp1252"))["notes"][0]
    polish = "email,name\nl@example.com,Łukasz Żak".encode("cp1250")
    assert upload(root, agent, polish, "?encoding=cp1250")["results"][0]["user"]["display_name"] == "Łukasz Żak"


def test_utf_8_is_never_taken_for_something_else(root, agent):
    dice = random.Random(4)
    for number in range(40):
        name = "".join(
            dice.choices(string.ascii_letters + "!#$%^&*~é研Ж"[: dice.randint(0, 11)], k=dice.randint(1, 30))
        )
        [result] = upload(root, agent, f"email,name\nu{number}@example.com,{name}".encode())["results"]
        assert result["user"]["display_name"] == name


@pytest.mark.parametrize("separator", ["\n", ","])
def test_a_file_with_too_many_people_is_refused_before_it_is_all_read(root, agent, monkeypatch, separator):
    examined, mailbox = [], csv_import._mailbox
    monkeypatch.setattr(csv_import, "_mailbox", lambda cell: examined.append(cell) or mailbox(cell))
    answer = upload(root, agent, f"a@b.co{separator}".encode() * 100_000)
    assert "at most 5,000 users" in answer["error"]["message"]
    assert len(examined) < 25_000
    assert not Member.objects.exists()
