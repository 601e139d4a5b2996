"""A user's own decoder, `file.py:function`.

It is imported only when the user names it. A run stores the letters that it read, and is scored
again from those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.files import file_sha256
from uabench_hf.model_adapters.options import MAX_BATCH_SIZE
from uabench_hf.model_adapters.registry import defined_in_file
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.decoders.built_in import DECODER_VERSIONS, DECODERS, Decoder, strict
from uabench_hf.tasks.dialogue.protocol import choice_in, standard_choices
from uabench_hf.tasks.dialogue.rows import DialogueRow, Rows, finished_rows, replies_of
from uabench_hf.tasks.dialogue.settings import RunSettings
from uabench_hf.taxonomy import Taxonomy, letter_of


class DecoderError(UABenchError):
    """The fault is the decoder's, so no row is marked as the model's failure."""


@dataclass(frozen=True)
class NamedDecoder:
    name: str
    """As a run stores it: without a folder."""
    decode: Decoder
    sha256: str | None = None
    """Of the file, for a user's own."""

    @property
    def settings(self) -> dict[str, object]:
        """What a run stores of it."""
        return {
            "decoder": self.name,
            "decoder_sha256": self.sha256,
            "decoder_version": DECODER_VERSIONS.get(self.name),
        }

    def with_letters(self, row: DialogueRow, taxonomy: Taxonomy) -> DialogueRow:
        """Add what a user's own decoder reads, so that the row can be scored without it."""
        if self.sha256 is None:
            return row
        choices = row.get("choices") or standard_choices(
            taxonomy.leaf_named(row["label"]).l1, taxonomy
        )
        letters = []
        for reply, names in zip(replies_of(row), choices, strict=False):
            chosen = choice_in(reply, names, self.decode)
            letters.append(letter_of(list(names).index(chosen)) if chosen else "")
        return {**row, "decoded": letters}

    def reread(self, run: RunFolder) -> RunFolder:
        """Return a run as it would be with this decoder. Its folder stays as it is."""
        settings, again = RunSettings.of(run), RunFolder(run.path)
        rows: Rows = {
            condition: [self.with_letters(row, settings.classes) for row in members]
            for condition, members in finished_rows(run).items()
        }
        again.remember(RunSettings.of, settings.changed(**self.settings))
        again.remember(finished_rows, rows)
        return again


def _checked(name: str, function: Callable[[str, Sequence[str]], object]) -> Decoder:
    # Remembered, so that the gate and the stored letters agree even if the function varies.
    @lru_cache(4 * MAX_BATCH_SIZE)
    def decode(reply: str, choices: tuple[str, ...]) -> str | None:
        try:
            answer = function(reply, choices)
        except Exception as error:
            raise DecoderError(
                f"The decoder {name} failed on {reply!r:.60}. {type(error).__name__}: {error}"
            ) from error
        if answer is None:
            return None
        if isinstance(answer, str) and answer in choices:
            return answer
        if isinstance(answer, str) and len(answer) == 1 and answer.isalpha():
            return strict(answer, choices)
        raise DecoderError(
            f"The decoder {name} returned {answer!r:.60}. It must return one of the choices that "
            "it is given, an option letter, or None."
        )

    return lambda reply, choices: decode(reply, tuple(choices))


def load_decoder(name: str) -> NamedDecoder:
    """Return the decoder that a user has just named. Never pass it a name from a stored file."""
    if found := defined_in_file(str(name), "decoder"):
        path, function = found
        short_name = f"{path.name}:{str(name).rpartition(':')[2]}"
        return NamedDecoder(short_name, _checked(short_name, function), file_sha256(path))
    if name not in DECODERS:
        raise unknown_name("decoder", str(name), [*DECODERS, "file.py:function"])
    return NamedDecoder(name, DECODERS[name])
