"""What travels through the hub. None of it is the truth: it only saves its receivers a look at the database."""

import msgspec

from sessions_app.events import Logged


class Delta(msgspec.Struct, tag="delta"):
    turn: int
    attempt: tuple[int, int]  # the lease's epoch, and how often this holder has started the reply again
    offset: int  # in characters
    text: str


class Cancel(msgspec.Struct, tag="cancel"):
    conversation_id: str
    answered_turn: int  # the turn to stop is the one after this


class Resend(msgspec.Struct, tag="resend"):
    """A listener lacks the start of a reply that another process is writing."""

    conversation_id: str


class Reauthorize(msgspec.Struct, tag="reauthorize"):
    participant: str = ""
    agent_id: str = ""

    def concerns(self, participant: str, agent_id: str) -> bool:
        return self.participant in ("", participant) and self.agent_id in ("", agent_id)


News = Logged | Delta  # for one conversation's listeners
Broadcast = Cancel | Resend | Reauthorize  # for every process
