from django.db import models

from agents.models.agents import Agent


class Group(models.Model):
    """It belongs to the organization, so power over an agent gives none over it."""

    name = models.CharField(max_length=100, unique=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Member(models.Model):
    """One agent's user. The same email on another agent, or on an operator, is another account."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="members", db_index=False)
    email = models.EmailField()  # always in lower case
    display_name = models.CharField(max_length=200, blank=True)
    password = models.CharField(max_length=128, blank=True)  # a hash; blank means single sign-on only
    enabled = models.BooleanField(default=True)
    # Empty for someone whom an operator added. Otherwise the rule that let them in, which must still hold.
    admitted_by = models.CharField(max_length=300, blank=True)
    last_sign_in_method = models.CharField(max_length=100, blank=True)
    last_signed_in_at = models.DateTimeField(null=True, blank=True)
    groups = models.ManyToManyField(Group, related_name="members", blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["email"]
        constraints = [models.UniqueConstraint(fields=["agent", "email"], name="one_member_per_email")]

    def __str__(self) -> str:
        return self.email

    @property
    def participant(self) -> str:
        return f"member:{self.pk}"
