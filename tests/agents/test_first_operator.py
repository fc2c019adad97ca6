from datetime import timedelta

import pytest

from agents.errors import Invalid, NotFound
from agents.models import Person
from agents.people import first_operator
from agents.people.first_operator import command_line_operator, create_first_operator, first_operator_path
from tests.support.api import PASSWORD

ADA = {"email": "ada@example.com", "password": PASSWORD}


@pytest.fixture
def link(db):
    return first_operator_path().removeprefix("/setup/")


def test_the_link_makes_one_administrator_and_is_then_spent(link):
    ada = create_first_operator(link, ADA)
    assert (ada.is_superuser, ada.check_password(PASSWORD), first_operator_path()) == (True, True, None)
    with pytest.raises(NotFound, match="has been used"):
        create_first_operator(link, {**ADA, "email": "second@example.com"})


def test_a_wrong_or_old_link_makes_nobody(link, monkeypatch):
    with pytest.raises(NotFound):
        create_first_operator(link + "x", ADA)
    monkeypatch.setattr(first_operator, "LINK_LIFETIME", timedelta(seconds=-1))
    with pytest.raises(NotFound, match="expired"):
        create_first_operator(link, ADA)
    assert not Person.objects.exists()


@pytest.mark.parametrize("password", ["", "short", "password123"])
def test_a_weak_password_does_not_spend_the_link(link, password):
    with pytest.raises(Invalid, match="password"):
        create_first_operator(link, {**ADA, "password": password})
    assert create_first_operator(link, ADA)


def test_the_command_line_account_has_no_password_and_gives_way_to_a_person(link):
    account = command_line_operator()
    assert not account.has_usable_password()
    assert command_line_operator() == account
    assert account.display_name == ""  # which end users would see
    assert create_first_operator(link, ADA) == command_line_operator()
