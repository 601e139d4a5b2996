"""Is each explanation true? The scores, from the claims in it and the record's true values."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import get_args

import numpy as np

from uabench_hf.console import warn
from uabench_hf.store.dataset_folder import DatasetFolder
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.protocol import TURNS
from uabench_hf.tasks.dialogue.records import config_with_digest
from uabench_hf.tasks.dialogue.rows import checked_rows
from uabench_hf.tasks.dialogue.scores.claim_checks import is_true
from uabench_hf.tasks.dialogue.scores.claims import ClaimKind, StatedClaim, claims_in
from uabench_hf.tasks.dialogue.scores.judged import Conditions, Judged
from uabench_hf.tasks.dialogue.scores.results import ClaimScores
from uabench_hf.tasks.dialogue.scores.true_values import (
    TrueValues,
    keep_true_values,
    kept_true_values,
)
from uabench_hf.tasks.dialogue.settings import RunSettings

ALL_KINDS = "all"
KINDS = (ALL_KINDS, *get_args(ClaimKind))
FINDINGS = ("true", "false", "no_claim")

# Many models give the same few explanations again and again.
_claims_in = lru_cache(4096)(claims_in)


def judged_claims(explanation: str, truth: TrueValues | None) -> list[tuple[StatedClaim, bool]]:
    if truth is None:
        return []
    verdicts = ((claim, is_true(claim, truth)) for claim in _claims_in(explanation))
    return [(claim, verdict) for claim, verdict in verdicts if verdict is not None]


def _finding(claims: Iterable[tuple[StatedClaim, bool]], kind: str) -> str:
    """One false claim makes an explanation false."""
    found = {verdict for claim, verdict in claims if kind in (ALL_KINDS, claim.kind)}
    return "false" if False in found else "true" if found else "no_claim"


def _scores(judged: Judged, truths: Mapping[str, TrueValues]) -> ClaimScores:
    if not judged.explained.any():
        return ClaimScores(n=0, rates={})
    claims = [
        judged_claims(judgement.explanation or "", truths.get(row["id"]))
        for row, judgement in zip(judged.rows, judged.judgements, strict=True)
    ]
    found = {kind: np.array([_finding(own, kind) for own in claims]) for kind in KINDS}
    flags = {f"{kind} {each}": found[kind] == each for kind in KINDS for each in FINDINGS}
    shares = judged.shares(flags, judged.explained)
    return ClaimScores(
        n=int(judged.explained.sum()),
        rates={kind: {each: shares[f"{kind} {each}"] for each in FINDINGS} for kind in KINDS},
    )


def claim_scores(run: RunFolder, conditions: Conditions) -> dict[str, ClaimScores] | None:
    """Return each condition's scores, or None if the run lacks true values that they need."""
    truths = kept_true_values(run)
    for judged in conditions.values():
        for row, judgement in zip(judged.rows, judged.judgements, strict=True):
            if row["id"] not in truths and _claims_in(judgement.explanation or ""):
                return None
    return {name: _scores(judged, truths) for name, judged in conditions.items()}


def add_true_values(run: RunFolder, folder: DatasetFolder) -> None:
    """Give a dialogue run the true values that its claims need, if the folder has its config."""
    if run.info.kind != "dialogue" or RunSettings.of(run).replies_from == "sheet":
        return  # a sheet names leaves, and explains nothing
    explained = (row for row in checked_rows(run.rows()) if len(row["replies"]) == TURNS)
    needed = {row["id"] for row in explained if _claims_in(row["replies"][-1])}
    if needed <= kept_true_values(run).keys():
        return
    split = RunSettings.of(run).split
    if config := config_with_digest(folder, run.info.digest, split):
        try:
            keep_true_values(run, config, split, needed)
        except OSError as error:
            warn(f"The claims in {run.path} are not checked: {error}")
