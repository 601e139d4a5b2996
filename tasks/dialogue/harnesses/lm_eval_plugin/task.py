"""The tasks `uabench` and `uabench_silence`."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from statistics import fmean
from typing import Any

import datasets
from lm_eval.api.instance import Instance
from lm_eval.api.task import ConfigurableTask

from uabench_hf.console import note, warn
from uabench_hf.defaults import MAX_NEW_TOKENS
from uabench_hf.model import outcome_of
from uabench_hf.store.dataset_folder import open_config, open_folder
from uabench_hf.tasks.dialogue.harnesses.lm_eval_plugin.request import (
    CUT_METRIC,
    SPLIT,
    TurnRequest,
)
from uabench_hf.tasks.dialogue.protocol import judge
from uabench_hf.tasks.dialogue.records import Records, balanced_subset
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.scores.levels import level_scores, row_counts
from uabench_hf.taxonomy import Taxonomy

_METRICS = ("l1_accuracy", "l2_accuracy", "l3_accuracy")

_Document = Mapping[str, Any]


def _row_scores(
    doc: _Document, replies: Sequence[str], taxonomy: Taxonomy
) -> dict[str, float | list[bool]]:
    (counts,) = row_counts([judge(replies, doc["leaf"], taxonomy=taxonomy)], taxonomy)
    scores = level_scores(counts)
    are_cut = [outcome_of(reply) == "cut" for reply in replies]
    return {**{name: float(scores[name]) for name in _METRICS}, CUT_METRIC: are_cut}


def _cut_share(are_cut_by_record: Sequence[Sequence[bool]]) -> float:
    share = fmean(chain.from_iterable(are_cut_by_record))
    if share:
        warn(
            f"{share:.1%} of the replies were cut at the token limit, and count as no answer. "
            "Raise it with --gen_kwargs max_gen_toks=."
        )
    return share


class OriginalTask(ConfigurableTask):
    """The harness's metadata, which holds the model's arguments, may name `config` and `data`."""

    MULTIMODAL = True  # so that a model without audio is refused
    condition = ORIGINAL

    def __init__(self, config: Mapping[str, Any]) -> None:
        metadata = config.get("metadata") or {}
        self._stored = open_config(
            open_folder(metadata.get("data")), metadata.get("config"), "dialogue"
        )
        note(self._stored.summary())
        self._records = Records(self._stored, SPLIT)
        # Not the harness's own "mean": its standard error takes a source's clips as independent.
        metric = {"aggregation": fmean, "higher_is_better": True}
        super().__init__(
            config={
                "task": config["task"],
                "test_split": SPLIT,
                "output_type": "generate_until",
                "doc_to_text": "id",
                "doc_to_target": "leaf",
                "process_results": partial(_row_scores, taxonomy=self._records.taxonomy),
                "num_fewshot": 0,
                "generation_kwargs": {
                    "until": [],
                    "do_sample": False,
                    "max_gen_toks": MAX_NEW_TOKENS,
                },
                "metric_list": [
                    *({"metric": name, **metric} for name in _METRICS),
                    {"metric": CUT_METRIC, "aggregation": _cut_share, "higher_is_better": False},
                ],
                "metadata": {"version": 1, "digest": self._stored.info.digest},
            }
        )

    def download(self, *_: Any, **__: Any) -> None:
        # In this order, --limit takes the records that `uabench run --limit` takes.
        documents = [
            {"id": record.id, "leaf": record.leaf, "questions": self._records.questions(record)[:2]}
            for record in balanced_subset(self._records.all, len(self._records.all))
        ]
        self.dataset = {SPLIT: datasets.Dataset.from_list(documents)}

    def build_all_requests(self, **options: Any) -> None:
        # The harness keys its request cache by task name, so it would mix up two configs.
        super().build_all_requests(**options | {"cache_requests": False})

    def fewshot_context(
        self, doc: _Document, num_fewshot: int, system_instruction: str | None = None, **_: Any
    ) -> str:
        """Return only the system message: the model applies its own chat template."""
        return system_instruction or ""

    def construct_requests(
        self, doc: _Document, ctx: str, *, metadata: Any, **_: Any
    ) -> list[Instance]:
        instances = []
        for at, question in enumerate(doc["questions"]):
            request = TurnRequest(
                config=self._stored.info.name,
                digest=self._stored.info.digest,
                id=doc["id"],
                condition=self.condition,
                turn=at + 1,
                system=ctx or None,
            )
            arguments = (question, dict(self.config.generation_kwargs), request.model_dump())
            instances.append(Instance("generate_until", doc, arguments, at, metadata))
        return instances


class SilenceTask(OriginalTask):
    condition = "silence"
