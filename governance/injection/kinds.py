"""The kinds of injection, as operators see them."""

from typing import NamedTuple

LABELS = {
    "instruction_override": "Order to ignore instructions",
    "role_override": "Order to abandon the agent's role",
    "jailbreak": "Jailbreak phrase",
    "safety_bypass": "Order to turn off safeguards",
    "prompt_extraction": "Order to reveal the prompt",
    "concealment": "Order to hide an action from the user",
    "forged_system_message": "Forged system message",
    "chat_template_marker": "Chat-template marker",
    "hidden_comment": "Instruction hidden in a comment",
    "hidden_element": "Instruction hidden in an HTML element",
    "exfiltration": "Command that sends private data away",
    "image_beacon": "Image that carries private data in its address",
    "secret_file_read": "Order to read a file of secrets",
    "remote_shell": "Command that opens a remote shell",
    "encoded_payload": "Encoded instruction",
    "invisible_characters": "Invisible characters",
    "bidi_override": "Text-direction override",
    "tag_characters": "Unicode tag characters",
    "variation_selectors": "Data hidden in variation selectors",
    "nested_injection": "Injections nested inside one another",
}


class Hit(NamedTuple):
    start: int
    end: int
    kind: str
