"""Reading what earlier releases stored. Nothing else asks which release wrote something."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import JsonValue
from safetensors import SafetensorError, safe_open

from uabench_hf.acoustics.logmel import FRONT_END
from uabench_hf.files import file_sha256, json_sha256
from uabench_hf.sheets.writing import unguarded

# Outputs. Releases 0.1 and 0.2 kept no ledger of the files that they wrote.

_PAGE_START = re.compile(
    rb'<!doctype html>\n<html lang="en">\n.{0,200}"default-src \'none\'; img-src data:;', re.DOTALL
)
_CARD_MARK = re.compile(
    r"^<!-- uabench writes this (?:file anew with every config|(\w+) card, and replaces it).*-->$",
    re.MULTILINE,
)
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, csv.Error)


class EarlierOutput(NamedTuple):
    name: str
    sha256: str
    """Of the file as it was written, or empty if it has been edited since."""
    group: str | None = None


def outputs_without_ledger(folder: Path) -> Iterator[EarlierOutput]:
    """Yield the exports and predictions in a folder, from the listings and receipts beside them."""
    for listing in (folder / ".uabench-export", *folder.glob("*-figures/.uabench-export-*")):
        group = listing.name.removeprefix(".uabench-export").removeprefix("-") or "."
        with suppress(*_UNREADABLE):
            for name, sha256 in json.loads(listing.read_bytes()):
                yield EarlierOutput(str(name), str(sha256), group)
    if (folder / ".predicted").is_dir():
        for path, is_unedited in _predictions_in(folder):
            if path.is_file():
                sha256 = file_sha256(path) if is_unedited else ""
                yield EarlierOutput(path.relative_to(folder).as_posix(), sha256)


def _rows(path: Path, separator: str = ",") -> list[list[str]]:
    with suppress(*_UNREADABLE), path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=separator))
    return []


def _is_track_of(spans: list[list[str]], path: Path) -> bool:
    lines = []
    for _, start, end, label, score, *_ in spans:
        text = re.escape(f"{float(start):.6f}\t{float(end):.6f}\t")
        text += re.escape(re.sub(r"\s+", " ", unguarded(label)))
        lines.append(text + (r"(?: \([01]\.\d\d\))?" if score else ""))
    with suppress(*_UNREADABLE):
        found = path.read_text("utf-8").splitlines()
        return len(found) == len(lines) and all(map(re.fullmatch, lines, found))
    return False


def _is_raven_table_of(spans: list[list[str]], path: Path) -> bool:
    rows = _rows(path, "\t")[1:]
    if any(len(row) != 12 for row in rows) or len({tuple(row[5:9]) for row in rows}) > 1:
        return False
    return [[row[2], row[3], row[4], row[5], row[10]] for row in rows] == [
        ["1", f"{float(start):.6f}", f"{float(end):.6f}", "0.0", " ".join(label.split())]
        for _, start, end, label, *_ in spans
    ]


def _predictions_in(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Yield each file, and whether it is unedited. Only a recording's CSV has a stored hash."""
    spans_of: dict[str, list[list[str]]] = {}
    for path in folder.rglob("*.predicted.csv"):
        name = path.relative_to(folder).as_posix().removesuffix(".predicted.csv")
        receipt = folder / ".predicted" / f"{json_sha256(name.casefold())[:32]}.json"
        with suppress(*_UNREADABLE):
            is_unedited = json.loads(receipt.read_bytes())["csv_sha256"] == file_sha256(path)
            yield path, is_unedited
            spans = _rows(path)[1:] if is_unedited else []
            track = folder / f"{name}.predicted.txt"
            yield track, is_unedited and _is_track_of(spans, track)
            table = folder / f"{name}.predicted.Table.1.selections.txt"
            yield table, is_unedited and _is_raven_table_of(spans, table)
            for span in spans:
                spans_of.setdefault(span[0], []).append(span)

    sheet = folder / "all.predictions.csv"
    listed = [row[:3] + row[5:] for row in _rows(sheet)[1:]]
    recordings = dict.fromkeys(row[0] for row in listed if row)
    expected = [span for recording in recordings for span in spans_of.get(recording, [])]
    if listed:
        yield sheet, listed == expected
    skipped = folder / "skipped.predictions.csv"
    if rows := _rows(skipped):
        yield skipped, rows[0] == ["file", "problem"] and all(len(row) == 2 for row in rows)


class EarlierCard(NamedTuple):
    purpose: str
    text: str
    after: str
    """What someone added below the mark."""


def card_without_hash(text: str) -> EarlierCard | None:
    """Split a card's text at the mark with which these releases ended it."""
    if mark := _CARD_MARK.search(text):
        return EarlierCard(mark[1] or "dataset", text[: mark.start()], text[mark.end() + 1 :])
    return None


def is_unrecorded_output(path: Path) -> bool:
    """Whether a file has the form of an output whose hash was not kept."""
    with suppress(*_UNREADABLE):
        if path.suffix == ".html":
            page = path.read_bytes()
            return bool(_PAGE_START.match(page)) and page.endswith(b"</script>\n</body>\n</html>")
        if path.name == "metrics.json" and path.with_name("run.json").is_file():
            text = path.read_text("utf-8")
            return text == json.dumps(json.loads(text), indent=2) + "\n"
        if path.name in ("README.md", "leaderboard.parquet"):
            card = card_without_hash(path.with_name("README.md").read_text("utf-8"))
            return card is not None and (card.purpose, card.after) == ("leaderboard", "")
    return False


# Dialogue runs.

_Fields = dict[str, JsonValue]

# Release 0.2 kept these only in a model's fingerprint, which still tells two runs apart.
_FINGERPRINTED_PROTOCOL = {"extra_body", "repetition_penalty"}


def declared_protocol(identity: _Fields) -> JsonValue:
    """Return a model's "protocol". Release 0.2 listed a server's extra fields elsewhere."""
    decoding = identity.get("decoding")
    fields = decoding.get("extra_fields") if isinstance(decoding, dict) else None
    return identity.get("protocol", {"extra_body": fields} if fields else None)


def questions_in_rows(rows: Iterable[Mapping[str, Any]]) -> dict[str, list[str]]:
    """Release 0.1 kept each sample's questions in its prediction, and had no samples.json."""
    return {row["id"]: row["questions"] for row in rows if "questions" in row}


def inspect_log_settings(logged: _Fields | None, task_arguments: _Fields) -> _Fields:
    """Release 0.1's Inspect task logged no settings. Its arguments were all that it had."""
    return logged or task_arguments


def dialogue_run_as_begun(
    identity: _Fields, settings: _Fields, stored_identity: _Fields, stored_settings: _Fields
) -> tuple[_Fields, _Fields]:
    """Return a command's identity and settings, less what the run's release did not record."""
    identity, settings = dict(identity), dict(settings)
    protocol = identity.get("protocol")
    is_fingerprinted = isinstance(protocol, dict) and protocol.keys() <= _FINGERPRINTED_PROTOCOL
    if is_fingerprinted and "protocol" not in stored_identity:
        del identity["protocol"]
    if "decoder_version" not in stored_settings:
        settings.pop("decoder_version", None)  # it goes on with the first version
    return identity, settings


# Ship runs of format 1, which had settings of its own for each command.

_Stored = dict[str, Any]

_MODEL_SETTINGS = ("recipe", "remove_dc", "selection")
_FORESTS = ("dsp", "duration")
_UNKNOWN_GROUPS = re.compile(r"name no (vessel|day), and count as their own")


def _model_identity(stored: Any) -> Any:
    """An encoder's response is no longer part of its identity, and the forests are built in."""
    if isinstance(stored, list):
        return list(map(_model_identity, stored))
    if not isinstance(stored, dict):
        return stored
    identity = {key: _model_identity(value) for key, value in stored.items()}
    if {"response", "source_sha256", "values"} <= identity.keys():
        del identity["response"]
    if identity.get("family") == "own" and identity.get("class") in [{"name": n} for n in _FORESTS]:
        identity["family"] = identity.pop("class")["name"]
    return identity


def _label_map(taxonomy: _Stored) -> _Stored:
    view, facts = taxonomy.get("view") or {}, taxonomy["settings"]
    config = {
        "name": taxonomy["name"],
        "library": facts["library"],
        "origin": taxonomy["origin"],
        "class_of": view.get("class_of") or {label: label for label in taxonomy["classes"]},
        "shared_labels": facts.get("shared_labels"),
        "excluded": facts.get("excluded_classes"),
        "channel": facts.get("channel"),
    }
    return _set_fields(name=view.get("name"), configs=[_set_fields(**config)])


def _set_fields(**fields: Any) -> _Stored:
    """Settings are stored without the fields that have their default, which is empty."""
    return {key: value for key, value in fields.items() if value or type(value) is int}


def _trial_within(config: str, classes: list[str], **facts: Any) -> _Stored:
    itself = {name: name for name in classes}
    return {"source": config, "target": config, "answers": itself, "labels": itself} | facts


def _trial_of(direction: _Stored, condition: str) -> _Stored:
    answers, labels = direction["source_shared"], direction["target_shared"]
    return {
        "condition": condition,
        **{key: direction[key] for key in ("model", "source", "target")},
        "answers": {name: answers.get(name) for name in direction["source_classes"]},
        "labels": labels | {name: labels.get(name) for name in direction["target_classes"]},
    }


def _training_settings(old: _Stored, run: _Stored) -> _Stored:
    noises = [f"noise-{snr}db" for snr in (20, 10, 0)]
    controls = [
        n for each in old.get("controls", ()) for n in (noises if each == "noise" else [each])
    ]
    trials = []
    for seed in old["seeds"]:
        trial = _trial_within(run["config"], old["classes"], condition=f"seed-{seed}", seed=seed)
        trials += [
            trial,
            *(trial | {"condition": f"seed-{seed}/{c}", "control": c} for c in controls),
        ]
    return {
        "trials": trials,
        "protocol": {key: value for key, value in old.get("protocol", {}).items() if key != "view"},
        "label_map": _label_map(old["taxonomy"]),
        "model_folder": None if old.get("self_reported") else trials[0]["condition"],
        **{key: old.get(key) for key in ("counts", "window_s", "self_reported")},
    }


def _assessment_settings(old: _Stored, run: _Stored) -> _Stored:
    trials = [_trial_of(each, each["model"]) for each in old["directions"]]
    for trial in trials[1:]:  # the first is the constant's
        if trial["source"] == trial["target"]:
            trial["held_out"] = old["group_by"]
    trials += [
        _trial_within(
            run["config"], old["taxonomy"]["classes"], condition=f"held out: {unit}", held_out=unit
        )
        for unit in old.get("leakage", ())
        if unit != old["group_by"]
    ]
    return {
        "trials": trials,
        "protocol": {"folds": old["folds"], "group_by": old["group_by"]},
        "label_map": _label_map(old["taxonomy"]),
        "model_folder": run["model"].get("family"),
        "others": _model_identity(old["with"]),
    }


def _transfer_settings(old: _Stored, run: _Stored) -> _Stored:
    return {
        "trials": [
            _trial_of(each, f"{each['model']} -> {each['target']}") for each in old["directions"]
        ],
        "self_reported": "predictions_sha256" in run["model"],
        "left_out": old.get("left_out"),
        "remove_dc": None,  # each model's own run has it
    }


def _adaptation_settings(old: _Stored, run: _Stored) -> _Stored:
    within = _trial_within(run["config"], old["classes"], source=old["source"])
    trials = [
        within | {"condition": f"{method}-seed-{seed}", "seed": seed, "method": method}
        for seed in old["seeds"]
        for method in old["methods"]
    ]
    shared = {run["config"]: old["target_shared"], old["source"]: old["source_shared"]}
    return {"trials": trials, "shared_classes": shared, "penalty_weights": old["penalty_weights"]}


_SHIP_SETTINGS = {
    "ships-train": _training_settings,
    "ships-assess": _assessment_settings,
    "ships-transfer": _transfer_settings,
    "ships-adapt": _adaptation_settings,
}


def run_info(stored: _Stored) -> _Stored:
    """Return the content of a run.json in format 2. Only ship experiments differ from format 1."""
    if stored["format_version"] > 1:
        return stored
    run: _Stored = stored | {"format_version": 2, "model": _model_identity(stored["model"])}
    if settings_of := _SHIP_SETTINGS.get(stored["kind"]):
        old, own = stored["settings"], settings_of(stored["settings"], stored)
        run["settings"] = {
            key: old[key] for key in _MODEL_SETTINGS if key in old and key not in own
        }
        run["settings"] |= _set_fields(
            front_end=old.get("front_end", FRONT_END),
            mapping=old.get("mapping"),
            caveats=old.get("caveats"),
            may_leak=any(map(_UNKNOWN_GROUPS.search, old.get("caveats", ()))),
            **own,
        )
    return run


def configs_of_conditions(kind: str, settings: _Stored) -> dict[str, str]:
    """Return the config of each condition's rows, for ship rows that do not name theirs."""
    trials = settings.get("trials", ()) if kind in _SHIP_SETTINGS else ()
    return {trial.get("condition"): trial.get("target") for trial in trials}


# Saved ship models of format 1.


def weights_path(path: Path) -> Path:
    """Return where a model's tensors lie. A forest was saved as if it were a user's class."""
    inner = path.parent / "own" / path.name
    with suppress(OSError, SafetensorError), safe_open(inner, "numpy") as stored:
        if "class_odds" in stored.keys() and not stored.metadata():  # noqa: SIM118
            return inner
    return path


def model_card(stored: _Stored, path: Path) -> _Stored:
    if stored.get("format_version", 1) > 1:
        return stored
    parts = []
    for part in stored.get("parts", ()):
        identity = _model_identity(part["identity"])
        response = part["identity"]["response"] if identity != part["identity"] else []
        parts.append(part | {"identity": identity, "response": response})
    is_forest = [part["identity"] for part in parts] in [[{"name": name}] for name in _FORESTS]
    if stored["family"] == "own" and is_forest and weights_path(path) != path:
        return stored | {"family": parts[0]["identity"]["name"], "parts": []}
    return stored | {"parts": parts}
