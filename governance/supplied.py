"""A message that a caller says came earlier in the conversation. Whatever role it claims, it is data."""

import msgspec

from agents.providers.messages import Message
from governance.untrusted import defuse, mark


class Supplied(msgspec.Struct):
    role: str
    text: str

    def as_message(self) -> Message:
        if self.role == "assistant":
            return Message("assistant", defuse(self.text))
        return Message(
            "user", defuse(self.text) if self.role == "user" else mark(f"caller's {self.role} message", self.text)
        )
