"""Scoring a ship submission's predictions against the dataset's own ids, labels and groups."""

from uabench_hf.dataset_scripts.ships.cut_clips import cut_caveats
from uabench_hf.dataset_scripts.ships.label_map import SHIPSEAR_CLASSES
from uabench_hf.files import json_sha256
from uabench_hf.hub.rescoring import (
    Board,
    Entry,
    SetAside,
    Truth,
    by_id,
    check_claims,
    entrys_fault,
)
from uabench_hf.hub.ship_submission import TRANSFER_SCORES, SubmittedDirection
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.tasks.classification.protocol import EVERY_SEGMENT, Protocol
from uabench_hf.tasks.classification.rows import answer_row
from uabench_hf.tasks.classification.segments import Segment, read_segments
from uabench_hf.tasks.classification.sources import Sources, is_known
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.scores.tested import Tested, untestable_reason


def mapping_key(submitted: SubmittedDirection) -> str:
    """Return a hash of the mapping itself, which decides what is scored whatever it is called."""
    return json_sha256([submitted.source_shared, submitted.target_shared])[:16]


def _protocol_of(submitted: SubmittedDirection) -> Protocol:
    return Protocol(**submitted.protocol.model_dump()) if submitted.protocol else Protocol()


def protocol_key(submitted: SubmittedDirection) -> str:
    """Return what sets an entry's task apart from others on the same config and source."""
    protocol = _protocol_of(submitted)
    own = (
        ""
        if protocol.uses_frozen_split
        else f"_{protocol.title.replace(',', '').replace(' ', '_')}"
    )
    own += "_augmented" if submitted.augmented else ""
    return mapping_key(submitted) + own + ("_adapted" if submitted.adapts else "")


def _tested_segments(submitted: SubmittedDirection, config: StoredConfig) -> list[Segment]:
    if submitted.protocol is None:
        return read_segments(config, ["test"])
    protocol = _protocol_of(submitted)
    with entrys_fault():
        sources = protocol.grouped(Sources.of([config]))
        if protocol.split == EVERY_SEGMENT:  # which holds the labels that are not shared, too
            return list(sources.segments)
        return protocol.tested(
            sources.only(s for s in sources.segments if s.label in submitted.target_shared)
        )


def _board(submitted: SubmittedDirection, trial: Trial, info: ConfigInfo) -> Board:
    protocol, classes = _protocol_of(submitted), trial.classes
    class_sets = "".join(
        f" ({name})" for name, own in SHIPSEAR_CLASSES.items() if own == submitted.target_shared
    )
    how = "" if protocol.uses_frozen_split else f", {protocol.title}"
    how += ", with augmented training audio" if submitted.augmented else ""
    how += ", adapted to the tested audio" if submitted.adapts else ""
    source, key = f"trained on {submitted.source}", mapping_key(submitted)

    def described(name: str) -> str:
        labels = [label for label, own in submitted.target_shared.items() if own == name]
        return name if labels == [name] else f"{name} ({', '.join(labels)})"

    return Board(
        "transfer",
        info.name,
        info.digest,
        info.origin,
        f"{source}, {len(classes)} shared classes, mapping {key}{class_sets}{how}",
        title=f"{source}, {len(classes)} classes{class_sets}{how}",
        details=f"The classes are {', '.join(map(described, classes))}. Mapping {key}.",
    )


def transfer_entry(submitted: SubmittedDirection, truth: Truth) -> Entry:
    config = truth.config(submitted.benchmark, "ships", None if submitted.protocol else "test")
    info, segments = config.info, _tested_segments(submitted, config)
    answers = by_id(submitted.predictions, [segment.id for segment in segments])
    trial = Trial(
        condition="",
        model=submitted.model,
        source=submitted.source,
        target=info.name,
        answers={name: submitted.source_shared.get(name) for name in submitted.source_classes},
        labels=submitted.target_shared
        | {each: submitted.target_shared.get(each) for each in info.classes},
    )
    rows = [answer_row(s, "", {"predicted": answers[s.id]}) for s in segments]
    protocol = _protocol_of(submitted)
    unit = protocol.group_by
    may_leak = unit is not None and not all(is_known(each, unit) for each in segments)
    reason = untestable_reason(protocol, cut_caveats(info, unit), may_leak)
    tested = Tested(trial, [rows], protocol, reason)
    if unit:  # the entry may be one site of a run on several configs
        tested = tested.as_part()
    with entrys_fault():
        scored = tested.trial_scores
    scores = {name: scored[name] for name in TRANSFER_SCORES}
    check_claims(submitted.scores, scores)
    if not scored["is_classification"]:
        raise SetAside(
            "It is no classification result: one shared class alone is tested. Transfer again "
            "with a wider mapping."
        )
    return Entry(
        _board(submitted, trial, info),
        submitted.model,
        submitted.trained_on_benchmark,
        scored["evaluated"],
        scores,
        {
            "random": {
                "accuracy": scored["random_accuracy"],
                "macro_f1": scored["random_macro_f1"],
            },
            "constant": {"accuracy": scored["chance"], "macro_f1": scored["constant_macro_f1"]},
        },
        verdict=scored["verdict"],
    )
