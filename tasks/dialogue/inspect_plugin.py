"""The dialogue as an Inspect task, and every uabench model as an Inspect provider.

    inspect eval uabench_hf/uabench --model openai/gpt-4o-audio-preview
    inspect eval uabench_hf/uabench --model uabench/hf:Qwen/Qwen2-Audio-7B-Instruct

Inspect imports this module whenever it starts, so all else is imported on use.
"""

from inspect_ai import Task, task
from inspect_ai.model import ModelAPI, modelapi


@task
def uabench(
    config: str | None = None,
    data: str | None = None,
    split: str = "test",
    condition: str = "original",
    limit: int | None = None,
    decoder: str = "strict",
    shuffle_options: bool = False,
    audio_first: bool = True,
    prompts: str | None = None,
) -> Task:
    """UA-Bench's gated three-turn dialogue.

    Args:
        config: A dialogue config of the dataset folder.
        data: The dataset folder (default: UABENCH_DATA, else ./uabench).
        split: The config's split.
        condition: original, or a control such as silence.
        limit: The size of a class-balanced subset.
        decoder: strict, lenient, final or file.py:function.
        shuffle_options: Whether each record has its own lettering.
        audio_first: Whether the clip comes before the first question.
        prompts: A YAML file with any of system, turn1, turn2 and turn3.
    """
    from uabench_hf.store.dataset_folder import open_config, open_folder
    from uabench_hf.tasks.dialogue.decoders.own import load_decoder
    from uabench_hf.tasks.dialogue.harnesses.inspect_task import dialogue_task
    from uabench_hf.tasks.dialogue.prompts import read_prompts
    from uabench_hf.tasks.dialogue.rows import ORIGINAL
    from uabench_hf.tasks.dialogue.settings import RunSettings

    named = load_decoder(decoder)
    settings = RunSettings.checked(
        {
            "split": split,
            "controls": [] if condition == ORIGINAL else [condition],
            "limit": limit,
            **named.settings,
            "shuffle_options": shuffle_options,
            "prompts": read_prompts(prompts),
        }
    )
    stored = open_config(open_folder(data), config, "dialogue")
    return dialogue_task(stored, settings.on(stored.info), named, condition, audio_first)


@modelapi(name="uabench")
def uabench_provider() -> type[ModelAPI]:
    from uabench_hf.tasks.dialogue.harnesses.inspect_provider import AdapterAPI

    return AdapterAPI
