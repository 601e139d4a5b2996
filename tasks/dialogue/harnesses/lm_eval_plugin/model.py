"""Any of our chat models, as a model of lm-evaluation-harness."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM

from uabench_hf.console import progress
from uabench_hf.errors import UABenchError
from uabench_hf.model import Model
from uabench_hf.model_adapters import registry
from uabench_hf.model_adapters.registry import identity_of
from uabench_hf.store.dataset_folder import Location, open_config, open_folder
from uabench_hf.tasks.dialogue.controls import CONDITIONS
from uabench_hf.tasks.dialogue.conversation import Conversation, end_batch, take_turn
from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.request import (
    MODEL_IDENTITY_FIELD,
    SPLIT,
    TurnRequest,
)
from uabench_hf.tasks.dialogue.models import chat_model
from uabench_hf.tasks.dialogue.prompts import Prompts
from uabench_hf.tasks.dialogue.records import Records
from uabench_hf.tasks.dialogue.runner import (
    DEFAULT_BATCH_SIZE,
    check_takes_system_message,
    dialogue_key,
    script_of,
)

_HARNESS_DEVICE = "cuda:0"  # what its command passes when no --device is given
_ONLY_VALUES: dict[str, object] = {"until": [], "do_sample": False, "temperature": 0}
_OTHER_TASK = "This model answers only the tasks uabench and uabench_silence."


def _max_new_tokens(generation: Mapping[str, Any]) -> int:
    limit = generation.get("max_gen_toks")
    ignored = [
        name
        for name, value in generation.items()
        if name != "max_gen_toks" and (name not in _ONLY_VALUES or value != _ONLY_VALUES[name])
    ]
    if ignored or not isinstance(limit, int) or limit < 1:
        raise UABenchError(
            f"--gen_kwargs cannot set {', '.join(ignored) or 'that limit'}. It takes only "
            "max_gen_toks, from 1. To sample, use -M temperature= and -M seed=."
        )
    return limit


class ChatLM(LM):
    MULTIMODAL = True
    tokenizer_name = "uabench"  # --apply_chat_template asks for it. Our models always apply theirs.

    def __init__(
        self,
        model: Model | str,
        options: Mapping[str, Any] | None = None,
        config: str | None = None,
        data: Location = None,
        batch_size: int | str = "auto",
        device: str | None = None,
        **others: Any,
    ) -> None:
        super().__init__()
        if others:
            raise UABenchError(
                f"This model takes no {', '.join(others)}. Give its options with -M or "
                "--trust-remote-code."
            )
        if device not in (None, _HARNESS_DEVICE):
            raise UABenchError("Choose an hf: model's device with -M device_map=, not --device.")
        if batch_size != "auto" and not (str(batch_size).isdecimal() and int(batch_size)):
            raise UABenchError("--batch_size must be auto, or a whole number from 1.")
        self._stored = open_config(open_folder(data), config, "dialogue")
        self._records = Records(self._stored, SPLIT)
        self._by_id = {record.id: record for record in self._records.all}
        loaded = registry.load_model(model, options or {}) if isinstance(model, str) else model
        self._model = chat_model(loaded, self._stored)
        own_batch_size = getattr(self._model, "batch_size", DEFAULT_BATCH_SIZE)
        self._batch_size = int(own_batch_size if batch_size == "auto" else batch_size)

    def get_model_info(self) -> dict[str, Any]:
        """The harness stores this in its results file."""
        return {MODEL_IDENTITY_FIELD: identity_of(self._model)}

    def loglikelihood(self, requests: Sequence[Instance]) -> NoReturn:
        raise UABenchError(_OTHER_TASK)

    loglikelihood_rolling = loglikelihood

    def _conversation(self, request: TurnRequest) -> Conversation:
        record = self._by_id[request.id]
        if request.system:
            check_takes_system_message(self._model)
        prompts = Prompts(system=request.system) if request.system else None
        return Conversation(
            script_of(self._records, record, prompts=prompts),
            CONDITIONS[request.condition](self._records, record),
            dialogue_key(request.digest, request.condition, request.id),
        )

    def _answer(
        self, dialogues: Sequence[Mapping[TurnRequest, Instance]]
    ) -> dict[TurnRequest, str]:
        """Ask a batch both turns in a row, as a run does, so that a clip is encoded once."""
        conversations = [self._conversation(next(iter(turns))) for turns in dialogues]
        replies = {}
        try:
            for turn in (1, 2):
                asked = [
                    (request, instance, conversation)
                    for turns, conversation in zip(dialogues, conversations, strict=True)
                    for request, instance in turns.items()
                    if request.turn == turn
                ]
                if not asked:
                    continue  # the harness had them cached
                for request, _, conversation in asked:
                    leaf = self._records.taxonomy.leaf_named(self._by_id[request.id].leaf)
                    conversation.replies = self._records.taxonomy.letters(leaf)[: turn - 1]
                limit = _max_new_tokens(asked[0][1].args[1])
                take_turn(self._model, [conversation for *_, conversation in asked], limit)
                for request, instance, conversation in asked:
                    replies[request] = conversation.replies[-1]
                    self.cache_hook.add_partial("generate_until", instance.args, replies[request])
        finally:
            end_batch(self._model)
        return replies

    def generate_until(self, instances: Sequence[Instance]) -> list[str]:
        if any(len(instance.args) != 3 for instance in instances):
            raise UABenchError(_OTHER_TASK)
        requests = [TurnRequest.model_validate(instance.args[2]) for instance in instances]
        if any(request.digest != self._stored.info.digest for request in requests):
            raise UABenchError(f"The task is on another config than {self._stored.info.name}.")
        by_dialogue: dict[tuple[str, str], dict[TurnRequest, Instance]] = defaultdict(dict)
        for request, instance in zip(requests, instances, strict=True):
            by_dialogue[request.condition, request.id][request] = instance
        # Longest first, as in a run. Ties go by key, which says nothing of the class.
        order = sorted(
            by_dialogue,
            key=lambda name: (-self._by_id[name[1]].frames, dialogue_key("", *name)),
        )
        replies = {}
        for start in progress(range(0, len(order), self._batch_size), "Answering", unit="batch"):
            batch = [by_dialogue[name] for name in order[start : start + self._batch_size]]
            replies.update(self._answer(batch))
        return [replies[request] for request in requests]
