"""What training and test segments still have in common under a protocol."""

from collections import Counter
from collections.abc import Sequence

from uabench_hf.dataset_scripts.ships import LOOKS_LIKE_CUTS
from uabench_hf.dataset_scripts.ships.splits import GroupBy
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.tasks.classification.segments import Segment
from uabench_hf.tasks.ship_noise.folds import Partition, fact_of
from uabench_hf.tasks.ship_noise.protocol import Protocol


def import_caveats(info: ConfigInfo) -> list[str]:
    return [caveat for caveat in info.caveats if caveat.startswith(LOOKS_LIKE_CUTS)]


def grouping_caveats(segments: Sequence[Segment], group_by: GroupBy, subject: str) -> list[str]:
    caveats = []
    pairs = {(each.vessel, each.group) for each in segments if each.vessel}
    if repeated := sum(count > 1 for count in Counter(ship for ship, _ in pairs).values()):
        caveats.append(
            f"{repeated} vessel(s) occur in several groups, so the {subject} may be recognising "
            "ships and not classes. --group-by vessel rules that out."
        )
    labels_by_day = {(each.day, each.label) for each in segments}
    days = {day for day, _ in labels_by_day}
    if group_by != "day" and None not in days and 1 < len(days) == len(labels_by_day):
        caveats.append(
            f"No day holds more than one class, so the {subject} may be recognising days and not "
            "classes. --group-by day rules that out."
        )
    if group_by != "recording":
        unknown = {each.recording for each in segments if not fact_of(each, group_by)}
        named = {fact_of(each, group_by) for each in segments} - {None}
        if len(groups := {each.group for each in segments}) < len(named):
            caveats.append(
                f"The {len(named)} {group_by}s make only {len(groups)} group(s), because some "
                "share a recording, and a recording is never divided."
            )
        if unknown:
            caveats.append(
                f"{len(unknown)} recording(s) name no {group_by}, and count as their own."
            )
    return caveats


def protocol_caveats(info: ConfigInfo, protocol: Protocol, overall: Partition) -> list[str]:
    """The frozen split has none here: the import has said what crosses it."""
    if protocol.group_by:
        return import_caveats(info) + grouping_caveats(overall.test, protocol.group_by, "model")
    vessels = {each.vessel for each in overall.train} - {None}
    groups = {each.group for each in overall.train}
    known = {
        each.recording for each in overall.test if each.vessel in vessels or each.group in groups
    }
    if protocol.split is None or not known:
        return []
    return [
        f"{len(known)} test recording(s) of {protocol.split} share a vessel or a group with "
        "training recordings, so the model may be recognising ships and not classes."
    ]
