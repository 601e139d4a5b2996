"""`hf:HUB_ID_OR_FOLDER`: chat models that run in this process, through transformers."""

from typing import TYPE_CHECKING, Any

from uabench_hf.errors import require_extra

if TYPE_CHECKING:
    from uabench_hf.model_adapters.hf.chat_model import ChatModel


def load(name: str, /, **options: Any) -> "ChatModel":
    require_extra("models", "torch", "transformers", "accelerate")
    from uabench_hf.model_adapters.hf.loading import load_chat_model

    return load_chat_model(name, options)
