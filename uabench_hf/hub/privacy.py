"""Keeping keys, server addresses and local paths out of what is published about a run."""

import os
import re
from collections.abc import Callable, Mapping

import huggingface_hub
from pydantic import JsonValue

REMOVED = "[removed]"

_SECRET_VARIABLE = re.compile("TOKEN|KEY|SECRET|PASSWORD")
_SHORTEST_SECRET = 8
_PATH = r"(?<![\w/.~)\]])(?:(?:~|\.{1,2})/|/(?=[^\s/]+/)|[A-Za-z]:[\\/]|\\\\(?=\w+\\))[^\s\"']+"
_PRIVATE = re.compile(
    "|".join(
        [
            r"\b[A-Za-z]{2,12}://[^\s\"']+",
            _PATH,
            r"\b(?:hf_|sk-|api_org_|gsk_|AIza)[\w-]{12,}",
            r"\bBearer [\w.=-]{8,}",
            r"\b\d{1,3}(?:\.\d{1,3}){3}\b(?::\d+)?",
            # A host and port, but not a model tag such as qwen2.5:7b.
            r"(?<![\w.-])(?:localhost(?::\d+)?|[A-Za-z][\w.-]*:\d{4,5})(?![\w.-])",
        ]
    )
)

# A model's identity is its author's to fill, so only what is known to be harmless is published.
_PUBLIC_FIELDS = frozenset(
    [
        *("hub_id", "revision", "fingerprint", "weights", "family", "dtype", "attention"),
        *("carry_cache", "decoding", "greedy", "repetition_penalty", "temperature", "top_p"),
        *("seed", "leaf", "version", "served", "fitted_on", "weights_sha256", "base_weights"),
    ]
)

Scrubber = Callable[[str], str]


def scrubber() -> Scrubber:
    """Return a function that blanks whatever looks private, and this machine's actual keys."""
    values = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
    values.append(huggingface_hub.get_token() or "")
    secrets = [value for value in values if len(value) >= _SHORTEST_SECRET]

    def scrub(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, REMOVED)
        return _PRIVATE.sub(REMOVED, text)

    return scrub


def scrubbed(value: JsonValue, scrub: Scrubber) -> JsonValue:
    if isinstance(value, dict):
        return {key: scrubbed(each, scrub) for key, each in value.items()}
    if isinstance(value, list):
        return [scrubbed(each, scrub) for each in value]
    return scrub(value) if isinstance(value, str) else value


def public_name(name: str, scrub: Scrubber) -> str:
    """Return a model's name with any path in it cut down to its last part."""
    prefix = next((each for each in ("hf:", "openai:") if name.startswith(each)), "")
    rest = name.removeprefix(prefix)
    if "://" not in rest and re.search(r"^(/|~|\.+/|[A-Za-z]:/)|/.*/|\\", rest):
        rest = re.split(r"[\\/]", rest.rstrip("\\/"))[-1]
    return prefix + scrub(rest)


def public_identity(identity: Mapping[str, JsonValue], scrub: Scrubber) -> dict[str, JsonValue]:
    public: dict[str, JsonValue] = {}
    for key in sorted(identity.keys() & _PUBLIC_FIELDS):
        value = identity[key]
        if isinstance(value, Mapping):
            public[key] = public_identity(value, scrub)
        elif isinstance(value, int | float) or (
            isinstance(value, str) and public_name(value, scrub) == value
        ):
            public[key] = value
    return public
