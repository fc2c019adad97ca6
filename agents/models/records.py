from django.db import models

from agents.models.agents import Agent
from agents.models.mail import OutgoingMail
from agents.models.people import Person


class Change(models.Model):
    """Who changed what. It names things as text, so that it outlives both them and its author."""

    author = models.EmailField()
    via = models.CharField(max_length=20)
    action = models.CharField(max_length=40)  # such as agent.updated
    subject = models.CharField(max_length=254)
    agent_id = models.CharField(max_length=64, blank=True, db_index=True)
    detail = models.JSONField(default=dict)  # never a secret or a document's text
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]


class Notification(models.Model):
    """Something that needs a person."""

    recipient = models.ForeignKey(Person, models.CASCADE, related_name="notifications")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="notifications")
    text = models.TextField()
    conversation_id = models.CharField(max_length=32, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    read_at = models.DateTimeField(null=True, blank=True)
    email = models.OneToOneField(OutgoingMail, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        ordering = ["-id"]
