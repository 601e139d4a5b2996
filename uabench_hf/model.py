"""The three kinds of model that a user can bring, and all that they may see of a record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, Self, get_args

from uabench_hf.arrays import Audio, Floats, Ints

SAMPLE_RATE_HZ = 16_000


@dataclass(frozen=True)
class Message:
    """A question or a reply."""

    role: Literal["user", "assistant"]
    """A question is the user's, and a reply the assistant's."""
    text: str
    """The words, exactly as they were asked or written."""


@dataclass(frozen=True, eq=False)
class Dialogue:
    """One clip and the conversation so far, which ends with the question to answer."""

    audio: Audio
    """Mono at 16 kHz. It belongs with the first message. Empty if only its picture is given."""
    messages: tuple[Message, ...]
    """The questions and the model's own replies, in order."""
    turn: int
    """Which question this is, from 1 to 3."""
    options: Mapping[str, str]
    """Letter to text, as the last question lists them. Empty at turn 3."""
    max_new_tokens: int
    """The most tokens that the reply may have."""
    key: str
    """A name that tells nothing of the clip, and is the same at every turn of one dialogue."""
    system: str | None = None
    """The system message, which goes before the first message. The paper's protocol has none."""
    seed: int | None = None
    """In a run with several seeds, the one that a model that samples should draw this reply by."""
    spectrogram: bytes | None = None
    """The clip's picture as a PNG file, if the run gives one. It belongs with the first message."""


ReplyOutcome = Literal["complete", "cut", "negligible"]
"""A reply is "cut" at the token limit, or "negligible" if no option letter was at all probable."""


class Reply(str):
    """A reply's text, with how it ended. A plain string is a complete reply.

    Args:
        text: the raw text.
        outcome: "cut" if the reply reached the token limit. It then counts as no answer.
        probabilities: each option letter's probability, if the reply was chosen by them.
    """

    outcome: ReplyOutcome
    probabilities: Mapping[str, float] | None

    def __new__(
        cls,
        text: str,
        outcome: ReplyOutcome = "complete",
        probabilities: Mapping[str, float] | None = None,
    ) -> Self:
        if not isinstance(text, str):
            raise TypeError(f"A reply's text is a string, not {text!r:.60}.")
        if outcome not in get_args(ReplyOutcome):
            raise ValueError(f'A reply\'s outcome is "complete" or "cut", not {outcome!r:.60}.')
        reply = super().__new__(cls, text)
        reply.outcome, reply.probabilities = outcome, probabilities
        return reply


def outcome_of(reply: str) -> ReplyOutcome:
    return reply.outcome if isinstance(reply, Reply) else "complete"


class Model(Protocol):
    """Anything that answers a batch of dialogues, all at the same turn.

    A batch finishes all its turns before the next starts; later turns hold the dialogues that
    passed the gate. An exception marks the batch's unfinished rows as failed. Return
    `Reply(text, "cut")` for a reply that reached `max_new_tokens`.

    Optional members:
        batch_size: how many dialogues to send at once.
        end_batch(): called after every batch, to free what was kept between turns.
        identity(): a JSON-like dict of all that decides the replies, with a "name". It is stored
            and published. A model without it resumes a run only when told to. A model that
            samples says so under "decoding": {"greedy": False, "temperature": t, "seed": s}.
            One that departs from the protocol, such as by voting or with a prompt of its own,
            says how under "protocol", and is ranked apart. "trained_on_benchmark" is True or
            False, and unknown if it is left out.
        takes_system_message: False if the model cannot take one. A run with one is then refused.
        takes_spectrogram: True if it looks at `Dialogue.spectrogram`. A run whose `input` is
            "spectrogram" or "both" needs that.
        takes_audio: False if it takes pictures only. A run that gives audio is then refused.
        letter_log_probabilities(dialogues): for each dialogue, a dict from each option letter to
            its log-probability as the start of the reply. `choose="likelihood"` needs it.
    """

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        """Return the raw reply to each dialogue's last question."""
        ...


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled clips, to train or to validate a classifier on."""

    clips: Sequence[Audio]
    """float32, mono, at `sample_rate`. A clip is read when asked for, fastest in rising order."""
    labels: Ints
    """Each clip's class, as a position in `classes`."""
    groups: Sequence[str]
    """Clips of one group, such as a recording, are not independent of each other."""
    classes: Sequence[str]
    """The names of the classes."""
    sites: Sequence[str] = ()
    """Where each clip was recorded. A config without sites is one site. The dialogue has none."""
    sample_rate: int = SAMPLE_RATE_HZ
    """The rate of every clip, in hertz. Clips that are scored later have it too."""
    segment_seconds: float | None = None
    """The length of every clip, or None where lengths differ, as in the dialogue."""

    def __len__(self) -> int:
        return len(self.labels)


class Classifier(Protocol):
    """Anything that learns classes from clips. Every `fit` gets a deep copy of the object.

    Optional members:
        save(folder), load(folder): write the fitted model into a Path, and read it back into
            this object. Without them a run is scored, but cannot be used later.
        identity(): as for `Model`. Without it, the class's source and attributes stand for it.
        needs_validation: False if `fit` ignores `validation`. Where a protocol has no validation
            split, no training group is then set aside for it.
        needs_sample_rate, needs_segment_seconds: clips are resampled to this many hertz, and cut
            into pieces of this length, whose scores are averaged. By default they are the config's.
        adapt(clips): adjust the fitted model to unlabelled clips of one site. It is called on a
            deep copy, and only by `adapt` and `--adapt`.
    """

    def fit(self, train: Examples, validation: Examples, seed: int) -> None:
        """Learn from `train`. `validation` is for choices such as when to stop."""
        ...

    def scores(self, clips: Sequence[Audio]) -> Floats:
        """Return a row for each clip, in the order of `train.classes`. The highest score wins."""
        ...


class Encoder(Protocol):
    """Anything that describes a clip by a fixed number of values. A probe makes it a classifier.

    Optional members:
        identity(): as for `Model`. Without it, the class's source and its values for a test
            signal stand for it.
        batch_size: how many clips to send at once.
        needs_sample_rate: the rate of its clips, in hertz. By default 16,000.
        needs_segment_seconds: a segment is cut into pieces this long, whose values are averaged.
    """

    def embed(self, clips: Sequence[Audio]) -> Floats:
        """Return a row of values for each clip. They must not depend on the other clips."""
        ...
