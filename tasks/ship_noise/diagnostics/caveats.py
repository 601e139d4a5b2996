"""What a reader must know of the audio, and what training and test segments still share."""

from collections import Counter
from collections.abc import Sequence

from uabench_hf.dataset_scripts.ships.cut_clips import cut_caveats
from uabench_hf.tasks.classification.protocol import Protocol
from uabench_hf.tasks.classification.segments import Segment
from uabench_hf.tasks.classification.sources import Sources, Unit, fact_of
from uabench_hf.tasks.classification.splitters import Partition

_MOST_OF_THE_SOUND = 0.5


def _recordings(segments: Sequence[Segment]) -> int:
    return len({(each.config, each.recording) for each in segments})


def band_caveats(sources: Sources) -> list[str]:
    """Say where the import discarded most of the sound, of a config or of one of its labels."""
    caveats, edge = [], f"{sources.front_end.sample_rate_hz / 2000:g} kHz"
    for info in sources.infos:
        shares = info.statistics.get("power_above_band", {})
        mostly = [
            name for name, share in shares.get("by_class", {}).items() if share > _MOST_OF_THE_SOUND
        ]
        if mostly:
            caveats.append(
                f"In {info.name}, most of the sound of {', '.join(mostly)} lay above {edge}, where "
                "the model cannot hear it. Import again with a higher --sample-rate."
            )
    return caveats


def _grouping_caveats(segments: Sequence[Segment], unit: Unit) -> list[str]:
    caveats = []
    pairs = {(each.vessel, each.group) for each in segments if each.vessel}
    if repeated := sum(count > 1 for count in Counter(ship for ship, _ in pairs).values()):
        vessels = "One vessel occurs" if repeated == 1 else f"{repeated} vessels occur"
        caveats.append(
            f"{vessels} in several groups, so the model may be recognising ships and not classes. "
            "--group-by vessel rules that out."
        )
    labels_by_day = {(each.day, each.label) for each in segments}
    days = {day for day, _ in labels_by_day}
    if unit != "day" and None not in days and 1 < len(days) == len(labels_by_day):
        caveats.append(
            "No day holds more than one class, so the model may be recognising days and not "
            "classes. --group-by day rules that out."
        )
    named = {fact_of(each, unit) for each in segments} - {None}
    if unit != "recording" and len(groups := {each.group for each in segments}) < len(named):
        made = "one group" if len(groups) == 1 else f"{len(groups)} groups"
        caveats.append(
            f"The {len(named)} {unit}s make only {made}, because some share a recording, and a "
            "recording is never divided."
        )
    return caveats


def _unknown_caveats(unit: Unit, overall: Partition) -> list[str]:
    every, left = _recordings(overall.train), _recordings(overall.train) - _recordings(overall.test)
    if not left:
        return []
    lost = sorted({each.label for each in overall.train} - {each.label for each in overall.test})
    classes = f" That leaves nothing of {', '.join(lost)}." if lost else ""
    return [
        f"The {unit} is unknown for {left:,} of {every:,} recordings. They could be of a tested "
        f"{unit}, so the folds neither train nor test on them.{classes}"
    ]


def protocol_caveats(sources: Sources, protocol: Protocol, overall: Partition) -> list[str]:
    """Of the frozen split, the import has said what else crosses it."""
    caveats = band_caveats(sources)
    if shared := _recordings([each for each in sources.segments if each.shared_audio]):
        caveats.append(
            f"{shared:,} recordings hold audio that is in two configs. No model is trained on one "
            "copy and tested on another."
        )
    caveats += [each for info in sources.infos for each in cut_caveats(info, protocol.group_by)]
    if unit := protocol.group_by:
        return caveats + _unknown_caveats(unit, overall) + _grouping_caveats(overall.test, unit)
    vessels = {each.vessel for each in overall.train} - {None}
    groups = {each.group for each in overall.train}
    known = [each for each in overall.test if each.vessel in vessels or each.group in groups]
    if protocol.split is not None and known:
        caveats.append(
            f"In {protocol.split}, {_recordings(known)} of the test recordings share a vessel or a "
            "group with training recordings, so the model may be recognising ships and not classes."
        )
    return caveats
