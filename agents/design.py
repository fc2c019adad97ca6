"""DESIGN.md: design tokens in YAML front matter, then prose."""

from typing import Any

import yaml

DEFAULT_DESIGN = "---\nname: Default\n---\n"


def parse_design(text: str) -> Any:
    return yaml.safe_load(text.split("---")[1])
