"""Models that need no network: they pick a leaf, then say so through the dialogue."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import JsonValue

from uabench_hf.acoustics.draws import Draws
from uabench_hf.arrays import Floats
from uabench_hf.console import warn
from uabench_hf.errors import UABenchError
from uabench_hf.model import Classifier, Dialogue
from uabench_hf.sheets import name_key
from uabench_hf.taxonomy import L1_NAMES, UA_BENCH, Leaf, Taxonomy, class_of_option

_NO_KNOWN_OPTION = "None of these options is a class that I know."


def _class_behind(text: str, names: Sequence[str], taxonomy: Taxonomy) -> str:
    exact = [name for name in names if taxonomy.option_text(name) == text]
    name = exact[0] if exact else class_of_option(text, names)
    if name is None:
        raise UABenchError(f"The baselines cannot tell which class the option {text!r} means.")
    return name


def _known_options(
    dialogue: Dialogue, asked: Taxonomy, known: Sequence[Leaf]
) -> dict[str, list[int]]:
    """Read the options as any model must, by their text.

    Return the positions of the known leaves behind each letter that has any.
    """
    options = {}
    for letter, text in dialogue.options.items():
        if dialogue.turn == 1:
            l1 = _class_behind(text, L1_NAMES, asked)
            positions = [at for at, leaf in enumerate(known) if leaf.l1 == l1]
        else:
            key = name_key(_class_behind(text, asked.names, asked))
            positions = [at for at, leaf in enumerate(known) if name_key(leaf.name) == key]
        if positions:
            options[letter] = positions
    return options


class RandomModel:
    """Chooses uniformly among the options. Its choices follow from the seed and the dialogue."""

    batch_size = 64

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def identity(self) -> dict[str, JsonValue]:
        return {"name": "random", "seed": self._seed}

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        return [
            Draws(self._seed if each.seed is None else each.seed, each.key, each.turn).choice(
                list(each.options)
            )
            if each.options
            else "I chose at random."
            for each in dialogues
        ]


class _ConstantAnswer:
    """Gives each question one answer, under whichever letter it stands."""

    batch_size = 64

    def identity(self) -> dict[str, JsonValue]:
        return {"name": "constant"}

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        return [min(each.options, key=each.options.__getitem__) for each in dialogues]


class ConstantModel:
    """Always answers with one leaf."""

    batch_size = 64

    def __init__(self, leaf: str = "CW") -> None:
        self._name = str(leaf)
        self._taxonomy = UA_BENCH

    def use_taxonomy(self, taxonomy: Taxonomy) -> None:
        taxonomy.leaf_named(self._name)
        self._taxonomy = taxonomy

    def for_questions(self) -> _ConstantAnswer:
        if self._name != "CW":
            raise UABenchError("With --questions, constant names no leaf. Leave out -M leaf=.")
        return _ConstantAnswer()

    def identity(self) -> dict[str, JsonValue]:
        return {"name": "constant", "leaf": self._taxonomy.leaf_named(self._name).name}

    def _reply(self, dialogue: Dialogue) -> str:
        if not dialogue.options:
            return "I always give this answer."
        leaf = self._taxonomy.leaf_named(self._name)
        return next(iter(_known_options(dialogue, self._taxonomy, [leaf])), _NO_KNOWN_OPTION)

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        return [self._reply(each) for each in dialogues]


class AnsweringClassifier:
    """A fitted classifier that answers turns 1 and 2 from one set of scores for each clip.

    The option that holds its highest score wins. A classifier with `scores_add_up` gives
    probabilities, and the option with their highest sum wins. Its `explanation` answers turn 3.
    """

    def __init__(
        self,
        classifier: Classifier,
        leaves: Sequence[Leaf],
        asked: Taxonomy,
        identity: Mapping[str, JsonValue],
    ) -> None:
        known = {name_key(leaf.name) for leaf in leaves}
        if unknown := ", ".join(name for name in asked.names if name_key(name) not in known):
            warn(
                f"{identity['name']} has not learnt these options, so it never chooses them: "
                f"{unknown}. Where it knows none of a question's options, its reply is invalid."
            )
        self.batch_size = 32
        self._classifier = classifier
        self._leaves = leaves
        self._asked = asked
        self._identity = dict(identity)
        self._scores: dict[str, Floats] = {}

    def identity(self) -> dict[str, JsonValue]:
        return self._identity

    def end_batch(self) -> None:
        self._scores.clear()

    def _reply(self, dialogue: Dialogue) -> str:
        if not dialogue.options:
            return getattr(self._classifier, "explanation", "")
        options = _known_options(dialogue, self._asked, self._leaves)
        scores = self._scores[dialogue.key]
        combine = np.sum if getattr(self._classifier, "scores_add_up", False) else np.max
        # Ties go by class and not by letter, so that re-lettering changes nothing.
        return max(
            options,
            key=lambda letter: (combine(scores[options[letter]]), -options[letter][0]),
            default=_NO_KNOWN_OPTION,
        )

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        if unscored := [each for each in dialogues if each.key not in self._scores]:
            scores = self._classifier.scores([each.audio for each in unscored])
            self._scores.update(zip((each.key for each in unscored), scores, strict=True))
        return [self._reply(each) for each in dialogues]
