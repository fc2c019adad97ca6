"""Encryption of stored secrets. The first key encrypts; every key decrypts."""

from functools import cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


class WrongKey(ImproperlyConfigured):
    pass


@cache
def _cipher() -> MultiFernet:
    try:
        return MultiFernet([Fernet(key.strip()) for key in settings.ENCRYPTION_KEYS])
    except ValueError:
        raise WrongKey("each of RETINUE_ENCRYPTION_KEYS must be 32 bytes in URL-safe base64.") from None


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode() if secret else ""


def decrypt(stored: str) -> str:
    try:
        return _cipher().decrypt(stored).decode() if stored else ""
    except InvalidToken:
        raise WrongKey(
            "this database's secrets were encrypted with another key. "
            "Put back its encryption.key, or set RETINUE_ENCRYPTION_KEYS to it."
        ) from None
