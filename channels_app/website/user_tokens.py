"""A host site's word for who its user is: a short-lived JWT under the agent's signing secret."""

import time
from typing import Annotated

import msgspec
from msgspec import Meta

from agents.errors import Invalid, Unauthenticated
from agents.parsing import parse
from agents.secrets import decrypt
from channels_app.website.site import Site

MAX_LIFETIME_SECONDS = 3600
CLOCK_SKEW_SECONDS = 60


class SignedUser(msgspec.Struct):
    sub: Annotated[str, Meta(min_length=1, max_length=200)]
    exp: float
    name: Annotated[str, Meta(max_length=200)] | None = None


def read_user_token(token: str, site: Site) -> SignedUser:
    import jwt  # slow to import

    if not site.encrypted_signing_secret:
        raise invalid_token("This agent has no signing secret")
    secret = decrypt(site.encrypted_signing_secret)
    try:
        user = parse(jwt.decode(token, secret, algorithms=["HS256"], leeway=CLOCK_SKEW_SECONDS), SignedUser)
    except (jwt.InvalidTokenError, Invalid) as error:
        raise invalid_token(str(error)[:200].rstrip(".")) from None
    if user.exp > time.time() + MAX_LIFETIME_SECONDS + CLOCK_SKEW_SECONDS:
        raise invalid_token("Its exp must be in seconds, and at most an hour ahead")
    return user


def invalid_token(cause: str) -> Unauthenticated:
    return Unauthenticated(f"The site's user token was refused. {cause}.", code="invalid_user_token")
