"""The kinds of provider, and the options that each declares."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Option:
    name: str
    label: str
    help: str
    type: Literal["choice", "integer", "number"]
    choices: tuple[str, ...] = ()
    minimum: float = 0
    maximum: float = 0


@dataclass(frozen=True)
class Kind:
    name: str
    label: str
    help: str
    client: str  # dotted path of a callable that takes an Account; imported on first use, as SDKs are large
    credential: Literal["api_key", "optional_api_key", "device_code", "none"]
    default_base_url: str = ""
    default_context_length: int = 128_000
    options: tuple[Option, ...] = ()


def _choice(name: str, label: str, help: str, choices: str) -> Option:
    return Option(name, label, help, "choice", tuple(choices.split()))


_OUTPUT_CAP = Option(
    "max_output_tokens",
    "Longest reply",
    "In tokens, reasoning included. By default 8,192, or a quarter of the context if that is less.",
    "integer",
    minimum=16,
    maximum=1_000_000,
)
_TEMPERATURE = Option(
    "temperature", "Temperature", "Higher is more varied. Many reasoning models do not take it.", "number", maximum=2
)
_EFFORT = _choice(
    "reasoning_effort",
    "Reasoning effort",
    "How long a reasoning model thinks. Each model takes only some of these.",
    "none minimal low medium high xhigh max",
)
_SUMMARY = _choice(
    "reasoning_summary",
    "Reasoning summary",
    "Asks for a summary of the reasoning. End users never see it.",
    "auto concise detailed",
)
_DETAIL = _choice("verbosity", "Answer detail", "How much the model writes.", "low medium high")
_TIER_HELP = "Trades price against speed, where your account has the tier."
_TIER = _choice("service_tier", "Service tier", _TIER_HELP, "auto default flex scale priority fast ultrafast")

_KINDS = (
    Kind(
        "openai-compatible",
        "OpenAI-compatible",
        "Any Chat Completions server: OpenAI, Azure, Ollama, vLLM, llama.cpp, OpenRouter, DeepSeek and others.",
        "agents.providers.chat_completions.ChatCompletions",
        "optional_api_key",
        default_context_length=32_768,
        options=(
            _OUTPUT_CAP,
            _TEMPERATURE,
            _EFFORT,
            _DETAIL,
            _TIER,
            _choice(
                "output_cap_field",
                "Output cap field",
                "By default max_completion_tokens for OpenAI and Azure, and max_tokens elsewhere.",
                "max_tokens max_completion_tokens",
            ),
        ),
    ),
    Kind(
        "openai-responses",
        "OpenAI",
        "OpenAI's Responses API, which keeps a model's reasoning from one tool call to the next.",
        "agents.providers.sdk.client.SdkClient",
        "api_key",
        "https://api.openai.com/v1",
        options=(_OUTPUT_CAP, _TEMPERATURE, _EFFORT, _SUMMARY, _DETAIL, _TIER),
    ),
    Kind(
        "anthropic",
        "Anthropic",
        "Claude, through the Messages API.",
        "agents.providers.sdk.client.SdkClient",
        "api_key",
        "https://api.anthropic.com",
        default_context_length=200_000,
        options=(
            _OUTPUT_CAP,
            _choice("thinking", "Thinking", "How long the model thinks before it answers.", "off low medium high"),
            _choice("service_tier", "Service tier", _TIER_HELP, "auto standard_only"),
        ),
    ),
    Kind(
        "google",
        "Google Gemini",
        "The Gemini API, with a key from Google AI Studio.",
        "agents.providers.sdk.client.SdkClient",
        "api_key",
        "https://generativelanguage.googleapis.com",
        default_context_length=1_000_000,
        options=(
            _OUTPUT_CAP,
            _TEMPERATURE,
            _choice("thinking", "Thinking", "How long the model thinks before it answers.", "off low medium high"),
        ),
    ),
    Kind(
        "chatgpt",
        "ChatGPT subscription",
        "Signs in with a device code instead of a key. It takes no output cap. "
        "Check that your plan's terms allow it to serve other people.",
        "agents.providers.sdk.client.SdkClient",
        "device_code",
        "https://chatgpt.com/backend-api/codex",
        options=(_EFFORT, _SUMMARY, _DETAIL, _choice("service_tier", "Service tier", _TIER_HELP, "default priority")),
    ),
    Kind(
        "demo",
        "Demo",
        "For looking around without a key. It is not a language model, and it passes every guardrail check.",
        "agents.providers.demo.Demo",
        "none",
    ),
)
KINDS: dict[str, Kind] = {kind.name: kind for kind in _KINDS}
