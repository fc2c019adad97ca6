"""A local server that signs people in as Google, GitHub and an OpenID Connect provider do."""

import base64
import hashlib
import secrets
import time
from urllib.parse import urlencode

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.fake_server import FakeServer

CLIENT_ID, CLIENT_SECRET = "retinue-client", "s3cret-of-the-client"
_KEY = ec.generate_private_key(ec.SECP256R1())


class FakeIdentity(FakeServer):
    def reset(self):
        super().reset()
        self.emails = {"ada@example.com": True}  # whether each is verified; the first is the primary one
        self.claims = {}  # more of them, in the ID token only
        self.consents = True
        self.asked = []  # the queries of authorization requests
        self._grants, self._tokens = {}, set()

    def routes(self):
        return [
            web.get("/.well-known/openid-configuration", self._discovery),
            web.get("/login/oauth/authorize", self._authorize),
            web.post("/login/oauth/access_token", self._token),
            web.post("/google/token", self._token),
            web.get("/userinfo", self._guarded(self._person)),
            web.get("/api/v3/user", self._guarded(lambda: {"id": 7, "name": "Ada", "email": next(iter(self.emails))})),
            web.get("/api/v3/user/emails", self._guarded(self._addresses)),
        ]

    def _person(self):
        email, verified = next(iter(self.emails.items()))
        return {"sub": "7", "name": "Ada", "email": email} | ({} if verified is None else {"email_verified": verified})

    def _addresses(self):
        listed = enumerate(self.emails.items())
        return [{"email": email, "verified": verified, "primary": not place} for place, (email, verified) in listed]

    def _guarded(self, answer):
        async def handler(request):
            if request.headers.get("Authorization", "").partition(" ")[2] not in self._tokens:
                raise web.HTTPUnauthorized
            return web.json_response(answer())

        return handler

    async def _discovery(self, request):
        return web.json_response(
            {
                "issuer": self.origin,
                "authorization_endpoint": f"{self.origin}/login/oauth/authorize",
                "token_endpoint": f"{self.origin}/login/oauth/access_token",
                "userinfo_endpoint": f"{self.origin}/userinfo",
                "jwks_uri": f"{self.origin}/keys",
                "scopes_supported": ["openid", "email", "profile", "groups"],
            }
        )

    async def _authorize(self, request):
        asked, code = dict(request.query), secrets.token_hex(8)
        self.asked.append(asked)
        self._grants[code] = asked
        answer = {"code": code} if self.consents else {"error": "access_denied"}
        raise web.HTTPFound(f"{asked['redirect_uri']}?{urlencode(answer | {'state': asked['state']})}")

    async def _token(self, request):
        sent = await request.post()
        if (sent["client_id"], sent["client_secret"]) != (CLIENT_ID, CLIENT_SECRET):
            return web.json_response({"error": "invalid_client", "you_sent": sent["client_secret"]}, status=401)
        asked = self._grants.pop(sent["code"], {})
        challenge = base64.urlsafe_b64encode(hashlib.sha256(sent["code_verifier"].encode()).digest()).rstrip(b"=")
        if (asked.get("redirect_uri"), asked.get("code_challenge")) != (sent["redirect_uri"], challenge.decode()):
            return web.json_response({"error": "invalid_grant"}, status=400)
        self._tokens.add(token := secrets.token_hex(8))
        answer = {"access_token": token, "token_type": "bearer"}
        if "openid" in asked["scope"]:
            issuer = "https://accounts.google.com" if request.path.startswith("/google") else self.origin
            claims = self._person() | {"iss": issuer, "aud": CLIENT_ID, "exp": int(time.time()) + 300} | self.claims
            answer["id_token"] = jwt.encode(claims, _KEY, "ES256")
        return web.json_response(answer)
