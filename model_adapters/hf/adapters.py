"""PEFT adapters, such as LoRA weights: finding their base checkpoint, and putting them on it."""

from typing import Any

from uabench_hf.errors import UABenchError, require_extra
from uabench_hf.model_adapters.hf.checkpoint import BaseCheckpoint, Checkpoint


def _peft_config(adapter: Checkpoint) -> Any:
    require_extra("models", "peft")
    from peft import PeftConfig

    if not adapter.has("adapter_model.safetensors"):
        raise UABenchError(
            f"{adapter.name} has no adapter_model.safetensors, and pickled weights are not loaded. "
            "Save the adapter again with save_pretrained(safe_serialization=True)."
        )
    try:
        config = PeftConfig.from_pretrained(adapter.source, **adapter.revision)
    except (KeyError, TypeError, ValueError) as error:
        raise UABenchError(f"peft cannot read {adapter.name}'s settings: {error!r:.200}") from None
    # These act in peft's own `generate`, and would silently do nothing in the model's.
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise UABenchError(
            f"{adapter.name} is an adapter that acts on the prompt, which hf: cannot run. Wrap it "
            "as a model of your own: see docs/models.md."
        )
    return config


def _recorded_base(adapter: Checkpoint, base: BaseCheckpoint, given: str | None) -> Checkpoint:
    if given is None and not base.on_hub:
        raise UABenchError(
            f"{adapter.name} holds LoRA weights for the local checkpoint {base.name}. "
            "Say where that is with -M base=FOLDER."
        )
    found = Checkpoint.find(given) if given else Checkpoint.find(base.name, base.fingerprint)
    if found.fingerprint() != base.fingerprint:
        raise UABenchError(
            f"{found.source} is not the checkpoint that {adapter.name} was trained on: "
            f"that was {base.name} with fingerprint {base.fingerprint[:12]}."
        )
    return found


def base_of(adapter: Checkpoint, given: str | None) -> Checkpoint:
    """Return the checkpoint that the user names, or else the one that the adapter names."""
    config, training = _peft_config(adapter), adapter.training()
    if training and training.base:
        return _recorded_base(adapter, training.base, given)
    if given:
        return Checkpoint.find(given)
    try:
        return Checkpoint.find(config.base_model_name_or_path or "", config.revision)
    except UABenchError as error:
        raise UABenchError(
            f"{adapter.name} is an adapter, and its base checkpoint was not found. Say where that "
            f"is with -M base=FOLDER. {error}"
        ) from None


def with_adapter(model: Any, adapter: Checkpoint) -> Any:
    """Return the model with the adapter unmerged: merging would round updates away in bfloat16."""
    from peft import PeftModel

    tuned = PeftModel(model, _peft_config(adapter))
    try:
        report = tuned.load_adapter(adapter.source, "default", **adapter.revision)
    except RuntimeError as error:
        raise UABenchError(f"{adapter.name} does not fit its base: {error!s:.300}") from None
    # peft only warns of these, and the base model's scores would pass for the adapter's.
    if strays := [*report.missing_keys, *report.unexpected_keys]:
        raise UABenchError(
            f"{adapter.name} does not fit its base: {len(strays)} weights are missing or have no "
            f"place in it. The first is {strays[0]}."
        )
    return tuned.get_base_model().eval()
