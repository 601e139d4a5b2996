"""Any of our chat models, as a model of lm-evaluation-harness."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM, CacheHook

from uabench_hf.console import note, progress
from uabench_hf.errors import UABenchError
from uabench_hf.grouping import by_key
from uabench_hf.model import Model
from uabench_hf.model_adapters.guards import identity_of
from uabench_hf.store.dataset_folder import Location, open_config, open_folder
from uabench_hf.tasks.dialogue.controls import CONDITIONS
from uabench_hf.tasks.dialogue.conversation import (
    Conversation,
    batch_size_of,
    one_batch,
    take_turn,
)
from uabench_hf.tasks.dialogue.decoders.built_in import strict
from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.cache import CachedDialogue, ReplyCache
from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.request import (
    MODEL_IDENTITY_FIELD,
    SPLIT,
    TurnRequest,
)
from uabench_hf.tasks.dialogue.inputs import check_takes
from uabench_hf.tasks.dialogue.models import GivenModel, chat_model
from uabench_hf.tasks.dialogue.plan import dialogue_key, script_of
from uabench_hf.tasks.dialogue.prompts import Prompts
from uabench_hf.tasks.dialogue.recheck import DIALOGUES_ASKED_AGAIN, Recheck
from uabench_hf.tasks.dialogue.records import Records, varied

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


def _with_device(model: object, options: Mapping[str, Any], device: str | None) -> dict[str, Any]:
    """Return the model's options. Only an hf: model has a device that we choose."""
    if device in (None, _HARNESS_DEVICE) or not str(model).startswith("hf:"):
        return dict(options)
    if "device_map" in options:
        raise UABenchError("The device is given twice: as --device and with -M device_map=.")
    return {**options, "device_map": device}


def _batch_size(given: int | str, own: int, most: int | None) -> int:
    """`auto:N` asks the harness's models to search N times. Ours know their own size."""
    if re.fullmatch(r"auto(:\d+)?", str(given)):
        return min(own, most or own)
    if not (str(given).isdecimal() and int(given)):
        raise UABenchError("--batch_size must be auto, or a whole number from 1.")
    return int(given)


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
        max_batch_size: int | None = None,
        device: str | None = None,
        **others: Any,
    ) -> None:
        super().__init__()
        if others:
            raise UABenchError(
                f"This model takes no {', '.join(others)}. Give its options with -M or "
                "--trust-remote-code."
            )
        self._given = GivenModel(model, _with_device(model, options or {}, device))
        self._stored = open_config(open_folder(data), config, "dialogue")
        self._records = Records(self._stored, SPLIT)
        self._by_id = self._records.by_id
        self._model = chat_model(self._given.loaded, self._stored)
        self._batch_size = _batch_size(batch_size, batch_size_of(self._model), max_batch_size)
        self._cache: ReplyCache | None = None

    def set_cache_hook(self, cache_hook: CacheHook) -> None:
        """Let the harness see only this model's cached replies, and only if it still gives them."""
        super().set_cache_hook(cache_hook)
        digest = self._stored.info.digest
        owner: list[Any] = [identity_of(self._model), self._given.options_identity(), digest]
        self._cache = ReplyCache(cache_hook, owner)
        for limit, own in by_key(self._cache.dialogues(), lambda each: each.max_new_tokens).items():
            few = varied(own, lambda each: self._by_id[each.request.id].leaf)[
                :DIALOGUES_ASKED_AGAIN
            ]
            stored = [
                replace(self._conversation(each.request), replies=each.replies) for each in few
            ]
            if Recheck(self._model, strict, limit, self._batch_size).count_changed(stored):
                note("The model no longer gives its cached replies, so it is asked afresh.")
                self._cache.clear()
                return

    def get_model_info(self) -> dict[str, Any]:
        """The harness stores this in its results file."""
        return {MODEL_IDENTITY_FIELD: identity_of(self._model)}

    def loglikelihood(self, requests: Sequence[Instance]) -> NoReturn:
        raise UABenchError(_OTHER_TASK)

    loglikelihood_rolling = loglikelihood

    def _conversation(self, request: TurnRequest) -> Conversation:
        check_takes(self._model, system=request.system)
        record = self._by_id[request.id]
        prompts = Prompts(system=request.system) if request.system else None
        return Conversation(
            script_of(self._records, record, prompts=prompts),
            CONDITIONS[request.condition](self._records, record),
            dialogue_key(request.digest, request.condition, request.id),
        )

    def _right_letters(self, request: TurnRequest) -> list[str]:
        taxonomy = self._records.taxonomy
        return taxonomy.letters(taxonomy.leaf_named(self._by_id[request.id].leaf))

    def _answer(
        self, dialogues: Sequence[Mapping[TurnRequest, Instance]]
    ) -> dict[TurnRequest, str]:
        """Ask a batch both turns in a row, as a run does, so that a clip is encoded once."""
        conversations = [self._conversation(next(iter(turns))) for turns in dialogues]
        replies = {}
        with one_batch(self._model):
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
                    conversation.replies = self._right_letters(request)[: turn - 1]
                limit = _max_new_tokens(asked[0][1].args[1])
                take_turn(self._model, [conversation for *_, conversation in asked], limit)
                for request, instance, conversation in asked:
                    replies[request] = conversation.replies[-1]
                    self.cache_hook.add_partial("generate_until", instance.args, replies[request])
        for turns in dialogues:
            self._remember(turns, replies)
        return replies

    def _remember(
        self, turns: Mapping[TurnRequest, Instance], replies: Mapping[TurnRequest, str]
    ) -> None:
        """Keep the replies that form a dialogue: turn 2 had the right letter as its history."""
        first, *others = sorted(turns, key=lambda request: request.turn)
        if self._cache is None or first.turn != 1:
            return
        asked = [first, *others] if replies[first] == self._right_letters(first)[0] else [first]
        limit = _max_new_tokens(turns[first].args[1])
        said = [str(replies[request]) for request in asked]
        self._cache.keep(CachedDialogue(request=first, max_new_tokens=limit, replies=said))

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
