"""Settings of signing in: the console's own address, and django-allauth."""

from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

# None of allauth's URLs is routed, and its providers are not apps here, which keeps them out of start-up.
SIGN_IN_APPS = ["allauth.account", "allauth.socialaccount", "allauth.mfa", "agents.sign_in"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*"]
SOCIALACCOUNT_ADAPTER = "agents.sign_in.oauth.StoppingAdapter"
SOCIALACCOUNT_QUERY_EMAIL = True
SOCIALACCOUNT_REQUESTS_TIMEOUT = 10
MFA_ADAPTER = "agents.sign_in.two_factor.EncryptingAdapter"
MFA_TOTP_ISSUER = "Retinue"
MFA_TOTP_TOLERANCE = 1

# Only agents.sign_in.hosts sets it: with no HTTP_ before it, it cannot come from a header.
SECURE_PROXY_SSL_HEADER = ("RETINUE_SCHEME", "https")


def console_hosts(console_url: str, public_url: str) -> list[str]:
    """What RETINUE_CONSOLE_URL adds to the allowed hosts."""
    if not console_url:
        return []
    console, public = urlsplit(console_url), urlsplit(public_url)
    if console.scheme not in {"http", "https"} or not console.hostname or console.path:
        raise ImproperlyConfigured(
            "RETINUE_CONSOLE_URL must be a scheme and a host, such as https://console.example.com."
        )
    if public.hostname in (None, console.hostname):
        raise ImproperlyConfigured("RETINUE_CONSOLE_URL needs RETINUE_URL to be set, to another host name.")
    if (public.scheme, console.scheme) == ("https", "http"):
        raise ImproperlyConfigured("RETINUE_CONSOLE_URL must be https when RETINUE_URL is, since cookies then need it.")
    return [f"[{console.hostname}]" if ":" in console.hostname else console.hostname]
