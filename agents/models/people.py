from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.db import models


class PersonManager(BaseUserManager["Person"]):
    def get_by_natural_key(self, username: str | None) -> "Person":
        return self.get(email=(username or "").strip().lower())


class Person(AbstractBaseUser, PermissionsMixin):
    """Someone who signs in. `is_staff` makes them an operator, and `is_superuser` an administrator."""

    email = models.EmailField(unique=True)  # always in lower case
    display_name = models.CharField(max_length=200, blank=True)
    is_active = models.BooleanField("active", default=True)
    is_staff = models.BooleanField("operator", default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[PersonManager] = PersonManager()

    USERNAME_FIELD = "email"
    EMAIL_FIELD = "email"

    class Meta:
        verbose_name = "operator"
        ordering = ["email"]
        permissions = [
            ("create_agents", "Create agents"),
            ("manage_providers", "Manage providers and default models"),
            ("manage_groups", "Manage groups"),
            ("manage_connections", "Manage chat connections and routing rules"),
        ]

    def get_full_name(self) -> str:
        return self.display_name


class ApiToken(models.Model):
    holder = models.ForeignKey(Person, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=200)
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=12)  # the token's first characters, to tell tokens apart
    chat_agents = models.JSONField(null=True, blank=True)  # ids; null carries all of the holder's permissions
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "API token"
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name
