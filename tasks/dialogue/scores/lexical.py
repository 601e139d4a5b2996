"""The paper's lexical categories: do an explanation's terms fit the leaf that was predicted?

Terms match without case, with no letter or digit touching either end. Where matches overlap the
longest wins, then the earlier, then the first in the alphabet.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import yaml

from uabench_hf.arrays import Bools
from uabench_hf.tasks.dialogue.protocol import Judgement

CATEGORIES = ("aligned", "term_stacking", "concept_confusion", "vague")


@dataclass(frozen=True)
class Term:
    text: str
    leaves: frozenset[str]
    is_name: bool


@cache
def inventory() -> tuple[Term, ...]:
    terms = []
    for entry in yaml.safe_load(Path(__file__).with_name("terms.yaml").read_bytes()):
        leaves = frozenset(entry["leaves"])
        names = [entry[key] for key in ("name", "short_name") if key in entry]
        terms += [Term(text.lower(), leaves, True) for text in names]
        terms += [Term(text.lower(), leaves, False) for text in entry.get("terms", [])]
    return tuple(terms)


def matched_terms(explanation: str) -> list[Term]:
    text = explanation.lower()
    candidates = [
        (match.start(), term)
        for term in inventory()
        if term.text in text
        for match in re.finditer(rf"(?<![a-z0-9]){re.escape(term.text)}(?![a-z0-9])", text)
    ]
    candidates.sort(key=lambda found: (-len(found[1].text), found[0], found[1].text))
    taken = bytearray(len(text))
    kept = []
    for start, term in candidates:
        span = slice(start, start + len(term.text))
        if not any(taken[span]):
            taken[span] = b"\1" * len(term.text)
            kept.append(term)
    return kept


@lru_cache(1 << 16)  # the scores and their intervals both ask, and many replies repeat
def category(explanation: str, predicted_leaf: str | None, with_names: bool = True) -> str:
    """Return one of CATEGORIES. Without names, spelling out a class counts for nothing."""
    terms = matched_terms(explanation if with_names else _without_names(explanation))
    own = any(predicted_leaf in term.leaves for term in terms)
    other = any(predicted_leaf not in term.leaves for term in terms)
    if own:
        return "term_stacking" if other else "aligned"
    return "concept_confusion" if other else "vague"


@cache
def _names_pattern() -> re.Pattern[str]:
    # With or without hyphens: "binary phase shift keying" would otherwise hit "binary phase".
    names = [re.sub("[- ]", "[- ]", term.text) for term in inventory() if term.is_name]
    return re.compile(rf"\b({'|'.join(names)})\b", re.IGNORECASE)


def _without_names(explanation: str) -> str:
    return _names_pattern().sub("|", explanation)


def lexical_flags(judgements: Sequence[Judgement], with_names: bool) -> dict[str, Bools]:
    """Return, for each category, which dialogues have an explanation of that kind."""
    found = np.array(
        [
            ""
            if each.explanation is None
            else category(each.explanation, each.predicted_leaf, with_names)
            for each in judgements
        ]
    )
    flags = {kind: found == kind for kind in CATEGORIES}
    return flags | {"contradiction": flags["term_stacking"] | flags["concept_confusion"]}
