"""What let a caller in, carried by their signed links, so that a link ends when their access does."""

import msgspec

from agents.errors import Forbidden, Refusal
from agents.secrets import decrypt, encrypt
from agents.sign_in.members import MemberSignIn
from channels_app.web.callers import Caller, check_proof
from channels_app.web.sign_in import SignIn
from channels_app.website.entrance import Entrance


class _Standing(msgspec.Struct, array_like=True):
    agent_id: str
    signing_secret: str
    entrance: Entrance | None
    member: MemberSignIn | None
    session_key: str


def standing_of(caller: Caller) -> str:
    """Encrypted, because an operator's holds the key of their session."""
    proof = caller.proof
    standing = _Standing(
        caller.site.agent.id,
        caller.signing_secret,
        proof if isinstance(proof, Entrance) else None,
        proof if isinstance(proof, MemberSignIn) else None,
        proof.session_key if isinstance(proof, SignIn) else "",
    )
    return encrypt(msgspec.json.encode(standing).decode())


def require_standing(encrypted: str) -> None:
    """The check that an open chat gets. It reads the database."""
    try:
        held = msgspec.json.decode(decrypt(encrypted), type=_Standing)
        check_proof(held.agent_id, held.entrance or held.member or SignIn(held.session_key), held.signing_secret)
    except Refusal:
        raise Forbidden("The access that this link came from has ended.", code="link_withdrawn") from None
