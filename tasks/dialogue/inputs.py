"""What a model is given of a clip: its audio, its spectrogram or both, and what it can take."""

from dataclasses import replace
from typing import Literal

from uabench_hf.errors import UABenchError
from uabench_hf.model import Model
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.tasks.dialogue.conversation import Conversation

ModelInput = Literal["audio", "spectrogram", "both"]


def check_takes(model: Model, given: ModelInput | None = None, system: str | None = None) -> None:
    """Refuse what the model cannot take. None stands for the audio alone, as in the settings."""
    if given != "spectrogram" and not getattr(model, "takes_audio", True):
        raise UABenchError(
            f"{identity_of(model)['name']} takes no audio, only pictures. Use `uabench run` with "
            "--input spectrogram."
        )
    if given in ("spectrogram", "both") and not getattr(model, "takes_spectrogram", False):
        raise UABenchError(
            f"{identity_of(model)['name']} takes no pictures, so it cannot run with --input "
            f"{given}. A model of your own that reads dialogue.spectrogram says so with "
            "takes_spectrogram = True."
        )
    if system and not getattr(model, "takes_system_message", True):
        raise UABenchError(
            f"{identity_of(model)['name']} takes no system message: its chat template has no place "
            "for one. Put that text into turn1 of --prompts instead."
        )


def with_input(conversation: Conversation, given: ModelInput | None) -> Conversation:
    """Draw the clip as the conversation has it, which is after any control."""
    if given in (None, "audio"):
        return conversation
    from uabench_hf.acoustics.spectrogram import spectrogram_png  # loads matplotlib

    audio = conversation.audio
    kept = audio if given == "both" else audio[:0]
    return replace(conversation, audio=kept, spectrogram=spectrogram_png(audio))
