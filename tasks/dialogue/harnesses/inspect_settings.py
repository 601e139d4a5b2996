"""Which of Inspect's generation settings can change a reply."""

from inspect_ai.model import GenerateConfig
from pydantic import JsonValue

# Inspect acts on these itself. They decide how a request is made, and not what it asks for.
_OPERATIONAL = {
    "max_retries",
    "timeout",
    "attempt_timeout",
    "stream_idle_timeout",
    "max_connections",
    "adaptive_connections",
    "max_tool_output",
    "fail_on_refusal",
    "cache",
}


def deciding_settings(config: GenerateConfig) -> dict[str, JsonValue]:
    """Return the settings that are set, but for the operational ones."""
    return config.model_dump(mode="json", exclude_none=True, exclude=_OPERATIONAL)
