"""The settings of a dialogue run. One that is None is left out when they are stored."""

import json
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from uabench_hf.defaults import MAX_NEW_TOKENS
from uabench_hf.errors import unknown_name, validating
from uabench_hf.files import json_sha256
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dialogue_columns import is_field, taxonomy_of
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.upgrade import declared_protocol
from uabench_hf.tasks.dialogue.controls import CONTROLS
from uabench_hf.tasks.dialogue.decoders.built_in import DECODER_VERSIONS, DECODERS
from uabench_hf.tasks.dialogue.prompts import Prompts
from uabench_hf.tasks.dialogue.questions.definition import QuestionSet
from uabench_hf.tasks.dialogue.questions.reading import title_of_set
from uabench_hf.taxonomy import UA_BENCH, Taxonomy

CLASSIFIER = "classifier"

_Name = Annotated[str, Field(min_length=1, max_length=200)]
_HASH_CHARACTERS = 8
_LONGEST_SHOWN_VALUE = 80
MAX_DRAWS = 100


class DialogueProtocol(BaseModel):
    """What must agree for two runs' scores to mean the same. The defaults are the paper's."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    split: _Name = "test"
    decoder: _Name = "strict"
    shuffle_options: bool = False
    max_new_tokens: Annotated[int, Field(ge=1, le=10**9)] = MAX_NEW_TOKENS
    decoder_sha256: _Name | None = None
    """Of the file of a user's own decoder."""
    decoder_version: Literal[2] | None = None
    """Of a built-in decoder that has had more than one."""
    prompts: Prompts | None = None
    choose: Literal["likelihood"] | None = None
    decoding: dict[_Name, JsonValue] | None = None
    """How generation departs from greedy search, such as its temperature."""
    model_protocol: dict[_Name, JsonValue] | None = None
    """What the model declares that it does beyond the protocol, such as voting."""
    questions: QuestionSet | None = None
    """What is asked in place of the dialogue."""
    rotate_options: Literal[True] | None = None
    no_gate: Literal[True] | None = None
    input: Literal["spectrogram", "both"] | None = None
    """What the model is given, if not the audio alone."""
    draws: Annotated[int, Field(ge=2, le=MAX_DRAWS)] | None = None
    """How many seeds, or epochs of Inspect, the scores are a mean over."""
    replies_from: _Name | None = None
    """What made the replies, if not a chat model in our runner: "classifier", "inspect"..."""
    fit_on: _Name | None = None
    audio: Literal["field"] | None = None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.decoder not in DECODERS and self.decoder_sha256 is None:
            raise unknown_name("decoder", self.decoder, DECODERS)
        if self.choose and self.decoder != "strict":
            raise ValueError("--choose likelihood leaves no reply for a --decoder to read.")
        if self.questions and self.no_gate:
            raise ValueError("--questions have one turn each, and so no gate for --no-gate.")
        if self.questions and self.choose and self.draws:
            raise ValueError("--choose likelihood samples no answer, so all --seeds would agree.")
        if self.questions and self.prompts:
            self.prompts.check_single_turn()
        return self

    @model_serializer(mode="wrap")
    def _without_unset(self, serialize: SerializerFunctionWrapHandler) -> dict[str, JsonValue]:
        stored = serialize(self)
        if self.prompts and "prompts" in stored:
            stored["prompts"] = self.prompts.texts()
        if self.questions and "questions" in stored:
            stored["questions"] = self.questions.model_dump(mode="json")
        return {key: value for key, value in stored.items() if value is not None or key == "limit"}

    @property
    def versioned_decoder(self) -> str:
        """The name to judge rows by: one of `VERSIONED_DECODERS`, or that of a user's own."""
        is_first = self.decoder in DECODER_VERSIONS and self.decoder_version is None
        return f"{self.decoder}/1" if is_first else self.decoder

    def departures(self) -> list[str]:
        """Return the settings that differ from the paper's, each as name=value."""
        paper = DialogueProtocol()
        shown: dict[str, object] = {
            name: getattr(self, name)
            for name in DialogueProtocol.model_fields
            if getattr(self, name) != getattr(paper, name)
        }
        if self.prompts:
            shown["prompts"] = json_sha256(self.prompts.texts())[:_HASH_CHARACTERS]
        if self.questions:
            shown["questions"] = title_of_set(self.questions)
        if self.decoder_sha256:
            shown["decoder_sha256"] = self.decoder_sha256[:_HASH_CHARACTERS]
        shown.pop("decoding", None)
        shown.pop("model_protocol", None)
        pairs = [*shown.items(), *sorted((self.decoding or {}).items())]
        for name, value in sorted((self.model_protocol or {}).items()):
            text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
            is_long = len(text) > _LONGEST_SHOWN_VALUE
            pairs.append((name, json_sha256(text)[:_HASH_CHARACTERS] if is_long else text))
        return [f"{name}={value}" for name, value in pairs]


class RunSettings(DialogueProtocol):
    """All that decides a run's results, besides the model and the config."""

    controls: list[str] = []
    limit: Annotated[int, Field(ge=1)] | None = None
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], Field(min_length=1)] | None = None
    taxonomy: Taxonomy | None = None
    """None stands for UA-Bench's."""

    @field_validator("controls")
    @classmethod
    def _known_controls(cls, controls: list[str]) -> list[str]:
        for control in controls:
            if control not in CONTROLS:
                raise unknown_name("control", control, CONTROLS)
        return sorted(set(controls))

    @classmethod
    def checked(cls, values: Mapping[str, object], what: str = "A setting") -> Self:
        with validating(what):
            return cls.model_validate(values)

    @classmethod
    def of(cls, run: RunFolder) -> Self:
        """Return a run's settings, with the sampling and protocol that its model declares."""
        identity, declared = run.info.model, dict[str, object]()
        decoding = identity.get("decoding")
        if isinstance(decoding, dict) and decoding.get("greedy") is False:
            nucleus = {"top_p": decoding["top_p"]} if "top_p" in decoding else {}
            declared["decoding"] = {"temperature": decoding.get("temperature"), **nucleus}
        if protocol := declared_protocol(identity):
            declared["model_protocol"] = (
                protocol if isinstance(protocol, dict) else {"protocol": protocol}
            )
        values = declared | run.info.settings
        return cls.checked(values, f"A setting in {run.path / 'run.json'}")

    def changed(self, **values: object) -> Self:
        return self.checked(dict(self) | values)

    def on(self, config: ConfigInfo) -> Self:
        """Add what a run must remember of its config, to be scored without it."""
        taxonomy = taxonomy_of(config)
        return self.changed(
            taxonomy=None if taxonomy == UA_BENCH else taxonomy,
            audio="field" if is_field(config) else None,
        )

    @property
    def classes(self) -> Taxonomy:
        return self.taxonomy or UA_BENCH

    @property
    def protocol(self) -> DialogueProtocol:
        return DialogueProtocol(
            **{name: getattr(self, name) for name in DialogueProtocol.model_fields}
        )
