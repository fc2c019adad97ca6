"""Operators with a signed-in test client, for tests of the console's rules."""

from django.test import Client

from agents.actions import create_agent
from agents.models import Person
from agents.people.access import Actor
from agents.people.operators import OperatorInput, save_operator
from tests.support.api import PASSWORD


class Operator:
    def __init__(self, name, **fields):
        self.email = f"{name}@example.com"
        self.person = save_operator(Person(is_staff=True), OperatorInput(self.email, password=PASSWORD, **fields))
        self.actor = Actor.of(self.person, "console")
        self.client = Client()
        self.client.force_login(self.person)
        self.get, self.post = self.client.get, self.client.post

    def text(self, path, **query):
        response = self.get(path, query)
        assert response.status_code == 200
        return response.text

    def send(self, path, body=None):
        """Posts as the pages' scripts do."""
        return self.post(path, body or {}, content_type="application/json", headers={"Accept": "application/json"})

    def agent(self, name, **fields):
        return create_agent({"name": name, **fields}, actor=self.actor)
