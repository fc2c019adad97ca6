"""Well-known providers, so that nobody has to know a kind or an address."""

from dataclasses import dataclass

from agents.providers.kinds import KINDS


@dataclass(frozen=True)
class Preset:
    id: str
    label: str
    kind: str
    summary: str
    own_base_url: str = ""
    own_help: str = ""
    own_name: str = ""

    @property
    def name(self) -> str:
        """What a provider made from it is called."""
        return self.own_name or self.label

    @property
    def base_url(self) -> str:
        return self.own_base_url or KINDS[self.kind].default_base_url

    @property
    def help(self) -> str:
        return self.own_help or KINDS[self.kind].help

    @property
    def credential(self) -> str:
        return "api_key" if self.own_base_url.startswith("https:") else KINDS[self.kind].credential


_COMPATIBLE = "openai-compatible"
_PRESETS = (
    Preset("openai", "OpenAI", "openai-responses", "GPT models, with a key"),
    Preset("anthropic", "Anthropic", "anthropic", "Claude models, with a key"),
    Preset("google", "Google", "google", "Gemini models, with a key"),
    Preset(
        "openrouter",
        "OpenRouter",
        _COMPATIBLE,
        "Many vendors, one key",
        "https://openrouter.ai/api/v1",
        "Models of many vendors, with a key from your OpenRouter account.",
    ),
    Preset(
        "deepseek",
        "DeepSeek",
        _COMPATIBLE,
        "DeepSeek models, with a key",
        "https://api.deepseek.com",
        "With a key from your DeepSeek account.",
    ),
    Preset(
        "ollama",
        "Ollama",
        _COMPATIBLE,
        "Models on your machine",
        "http://127.0.0.1:11434/v1",
        "Start Ollama and pull a model first. Give the context length that Ollama runs it with, which is often small.",
    ),
    Preset(
        "compatible",
        "Compatible server",
        _COMPATIBLE,
        "llama.cpp, vLLM and others",
        own_help="Any server that speaks OpenAI's Chat Completions. Its address usually ends in /v1.",
    ),
    Preset("chatgpt", "ChatGPT subscription", "chatgpt", "Sign in with a device code", own_name="ChatGPT"),
    Preset("demo", "Demo", "demo", "No key. Not a language model"),
)
PRESETS = {preset.id: preset for preset in _PRESETS}
