"""Scoring a ship submission's predictions against the dataset's own ids, labels and groups."""

from uabench_hf.dataset_scripts.ships.views import SHIPSEAR_VIEWS
from uabench_hf.files import json_sha256
from uabench_hf.hub.rescoring import (
    Board,
    Entry,
    SetAside,
    Truth,
    check_claims,
    check_ids,
    entrys_fault,
)
from uabench_hf.hub.ship_submission import TRANSFER_SCORES, SubmittedDirection
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.tasks.classification.rows import answer_row
from uabench_hf.tasks.classification.segments import Segment, read_segments
from uabench_hf.tasks.ship_noise.directions import Direction
from uabench_hf.tasks.ship_noise.protocol import Protocol
from uabench_hf.tasks.ship_noise.scores.transfer import score_direction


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
    return mapping_key(submitted) + own


def _tested_segments(submitted: SubmittedDirection, config: StoredConfig) -> list[Segment]:
    if submitted.protocol is None:
        return read_segments(config, ["test"])
    protocol = _protocol_of(submitted)
    kept = [each for each in protocol.segments(config) if each.label in submitted.target_shared]
    with entrys_fault():
        return protocol.tested(config.info, kept)


def _board_title(submitted: SubmittedDirection, direction: Direction) -> str:
    protocol, classes = _protocol_of(submitted), len(direction.shared_classes)
    title = (
        f"trained on {submitted.source}, {classes} shared classes, mapping {mapping_key(submitted)}"
    )
    for name, class_of in SHIPSEAR_VIEWS.items():
        if class_of == submitted.target_shared:
            title += f" ({name})"
    return title if protocol.uses_frozen_split else f"{title}, {protocol.title}"


def transfer_entry(submitted: SubmittedDirection, truth: Truth) -> Entry:
    config = truth.config(submitted.benchmark, "ships")
    info = config.info
    if submitted.protocol is None and "test" not in info.splits:
        raise SetAside(f"It cannot be checked: {info.name} has no test split.")
    segments = _tested_segments(submitted, config)
    check_ids(submitted.predictions, [{"id": segment.id} for segment in segments])
    direction = Direction(
        **submitted.model_dump(
            include={"model", "source_classes", "source_shared", "target_shared"}
        ),
        source=submitted.source,
        target=info.name,
        target_classes=info.classes,
    )
    rows = [answer_row(s, "", {"predicted": submitted.predictions[s.id]}) for s in segments]
    with entrys_fault():
        scored = score_direction(direction, rows)
    scores = dict(zip(TRANSFER_SCORES, (scored["accuracy"], scored["macro_f1"]), strict=True))
    check_claims(submitted.scores, scores)
    if not scored["is_classification"]:
        raise SetAside(
            "It is no classification result: one shared class alone is tested. Transfer again "
            "with a wider mapping."
        )
    return Entry(
        Board("transfer", info.name, info.digest, info.origin, _board_title(submitted, direction)),
        submitted.model,
        submitted.source == submitted.benchmark.config or submitted.source_digest == info.digest,
        scored["evaluated"],
        scores,
        {
            "random": {
                "accuracy": scored["random_accuracy"],
                "macro_f1": scored["random_macro_f1"],
            },
            "constant": {"accuracy": scored["chance"], "macro_f1": scored["constant_macro_f1"]},
        },
    )
