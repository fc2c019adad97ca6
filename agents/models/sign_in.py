from django.db import models


class SsoProvider(models.Model):
    """Where people can prove that an email is theirs. django-allauth speaks the protocol."""

    class Kind(models.TextChoices):
        GOOGLE = "google", "Google"
        GITHUB = "github", "GitHub"
        OPENID_CONNECT = "openid_connect", "OpenID Connect"

    id = models.CharField(primary_key=True, max_length=64)  # part of the callback address
    kind = models.CharField(max_length=20, choices=Kind)
    name = models.CharField(max_length=60)  # on the button
    client_id = models.CharField(max_length=500)
    encrypted_client_secret = models.TextField()
    server_url = models.URLField(max_length=2000, blank=True)  # an OpenID issuer, or GitHub Enterprise
    groups_claim = models.CharField(max_length=200, blank=True)
    for_members = models.BooleanField(default=True)
    for_operators = models.BooleanField(default=False)

    class Meta:
        verbose_name = "single sign-on provider"
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Ticket(models.Model):
    """What a secret held by a browser or written in a link stands for, until it is used up or expires."""

    digest = models.CharField(primary_key=True, max_length=64)  # of the secret, which is not stored
    purpose = models.CharField(max_length=20)
    holder = models.CharField(max_length=100, blank=True, db_index=True)  # a participant
    data = models.JSONField(default=dict)
    expires_at = models.DateTimeField(db_index=True)
