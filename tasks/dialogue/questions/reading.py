"""Reading a question file: the built-in one by its name, or a user's."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from uabench_hf.errors import UABenchError, unknown_name, validating
from uabench_hf.files import json_sha256
from uabench_hf.sheets import name_key, read_text
from uabench_hf.sheets.yaml_text import YamlFormat
from uabench_hf.tasks.dialogue.questions.definition import Question, QuestionSet

PERCEPTION = "perception"
MAX_QUESTION_FILE_BYTES = 100_000

QuestionSource = str | os.PathLike[str] | Mapping[str, Mapping[str, object]]

_KEYS = ("ask", "value", "bins", "choices", "where", "unless", "about_time")
_ENDS = {"from": "low", "below": "high"}
_OPEN_ENDS = ("", "~", "null", "none", "inf", "-inf", ".inf", "-.inf")


def _content_of(path: Path) -> object:
    # YAML takes neither tabs nor non-breaking spaces for spaces, but editors insert them.
    text = read_text(path, MAX_QUESTION_FILE_BYTES).replace("\xa0", " ").expandtabs(4)
    return YamlFormat(MAX_QUESTION_FILE_BYTES, ["ask"]).load(text.rstrip("\x1a \r\n"), path)


def _pairs(given: object, what: str, form: str) -> list[tuple[str, object]]:
    if not isinstance(given, Mapping) or not given:
        raise UABenchError(f"{what} needs lines of the form `{form}`.")
    return [(" ".join(str(key).split()), value) for key, value in given.items()]


def _fields(given: object, keys: tuple[str, ...], what: str) -> dict[str, object]:
    spellings, fields = {name_key(key): key for key in keys}, {}
    for key, value in _pairs(given, what, f"{keys[0]}: ..."):
        if name_key(key) not in spellings:
            raise unknown_name(f"key in {what}:", key, keys)
        if spellings[name_key(key)] in fields:
            raise UABenchError(f"{what} has {key} twice.")
        fields[spellings[name_key(key)]] = value
    return fields


def _value_name(given: str) -> str:
    """Return "snr_db" for "SNR dB"."""
    return "_".join(re.findall(r"\w+", unicodedata.normalize("NFKC", given).casefold())) or given


def _end(given: object) -> object:
    return None if str(given).strip().casefold() in _OPEN_ENDS else given


def _bin(given: object, what: str) -> dict[str, object]:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise UABenchError(f"{what} needs two numbers, as in [300, 700] or [1.5, null].")
    return {"low": _end(given[0]), "high": _end(given[1])}


def _values(given: object, what: str) -> dict[str, object]:
    values = given if isinstance(given, list | tuple) else [given]
    if not values or not all(isinstance(each, str | int | float) for each in values):
        raise UABenchError(f"{what} needs one value, or a list such as [LFM, HFM].")
    return {"values": [str(each).strip() for each in values]}


def _filters(given: object, what: str) -> Iterator[dict[str, object]]:
    for name, match in _pairs(given, what, "name: value"):
        if isinstance(match, Mapping):
            ends = _fields(match, tuple(_ENDS), f"{what}, {name}")
            yield {
                "name": _value_name(name),
                **{_ENDS[key]: _end(end) for key, end in ends.items()},
            }
        else:
            yield {"name": _value_name(name), **_values(match, f"{what}, {name},")}


def _question(name: str, given: object, what: str) -> Question:
    fields = _fields(given, _KEYS, what)
    if ("bins" in fields) == ("choices" in fields):
        raise UABenchError(f"{what} needs either bins or choices.")
    key, match_of = ("bins", _bin) if "bins" in fields else ("choices", _values)
    answers = fields.pop(key)
    pairs = (
        [(str(each), each) for each in answers]
        if key == "choices" and isinstance(answers, list | tuple)
        else _pairs(answers, f"{what}, {key},", "answer: values")
    )
    options = [{"text": text, **match_of(match, f"{what}, {text!r},")} for text, match in pairs]
    for key in fields.keys() & {"where", "unless"}:
        fields[key] = list(_filters(fields[key], f"{what}, {key}"))
    if isinstance(ask := fields.get("ask"), str):
        fields["ask"] = ask.strip()
    if isinstance(value := fields.get("value"), str):
        fields["value"] = _value_name(value)
    with validating(what):
        return Question.model_validate({"name": name, "options": options, **fields})


def _question_set(content: object, origin: str) -> QuestionSet:
    questions = [
        _question(name, given, f"The question {name} of {origin}")
        for name, given in _pairs(content, origin, "question_name:")
    ]
    with validating(origin):
        return QuestionSet(questions=tuple(questions))


@cache
def perception() -> QuestionSet:
    return _question_set(_content_of(Path(__file__).with_name(f"{PERCEPTION}.yaml")), PERCEPTION)


def read_questions(source: QuestionSource | None) -> QuestionSet | None:
    """Return the built-in set, read a YAML file, or take its content as a mapping."""
    if source is None:
        return None
    if source == PERCEPTION:
        return perception()
    if not isinstance(source, str | os.PathLike):
        return _question_set(source, "--questions")
    path = Path(source).expanduser()
    if not path.suffix and not path.exists():
        raise unknown_name("set of questions", str(source), [PERCEPTION, "a YAML file"])
    return _question_set(_content_of(path), str(source))


def title_of_set(questions: QuestionSet) -> str:
    """Name a set by its content, so that the name of its file changes nothing."""
    is_built_in = questions == perception()
    return PERCEPTION if is_built_in else json_sha256(questions.model_dump(mode="json"))[:8]
