"""A user's measured sound-speed profiles, from a file of casts with one row a level."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from uabench_hf.console import note, warn
from uabench_hf.dataset_scripts.synthetic import cast_levels
from uabench_hf.dataset_scripts.synthetic.cast_files import Level, level_in, read_cast_sheet
from uabench_hf.dataset_scripts.synthetic.recipe import MeasuredProfile
from uabench_hf.errors import UABenchError, check_limit, problem_list
from uabench_hf.sheets import Sheet

MAX_PROFILES = 10_000
# The solver's cost grows with the square of the points, and a cast's noise is not structure.
TOLERANCE_MPS = 0.05
MAX_POINTS = 48

_UNNAMED = "measured"


def thinned(depths_m: Sequence[float], speeds_mps: Sequence[float]) -> list[int]:
    """Return the levels to keep: add the worst-fitted one until the rest lie on the lines."""
    depths, speeds = np.array(depths_m), np.array(speeds_mps)
    kept = [0, len(depths) - 1]
    while len(kept) < MAX_POINTS:
        errors = np.abs(np.interp(depths, depths[kept], speeds[kept]) - speeds)
        if errors.max() <= TOLERANCE_MPS:
            break
        kept = sorted([*kept, int(errors.argmax())])
    return kept


def _casts_in(sheet: Sheet, problems: list[str]) -> dict[str, list[Level]]:
    casts: dict[str, list[Level]] = defaultdict(list)
    spellings: dict[str, str] = {}
    incomplete = 0
    for row in sheet.rows:
        try:
            if "profile" in sheet.headers and not row.text("profile"):
                raise row.error("profile", "is empty.")
            name = row.text("profile") or f"{row.text('platform')} {row.text('cycle')}".strip()
            if level := level_in(row, sheet):
                casts[spellings.setdefault(name.casefold(), name or _UNNAMED)].append(level)
            else:
                incomplete += 1
        except UABenchError as error:
            problems.append(str(error))
    if incomplete:
        note(f"Dropped {incomplete:,} rows with a value that is missing or flagged as bad.")
    if len(casts) == 1 and "profile" not in sheet.headers:
        return {_UNNAMED: casts.popitem()[1]}
    return casts


def _speeds_by_depth(
    casts: Mapping[str, list[Level]], problems: list[str]
) -> dict[str, dict[float, float]]:
    speeds: dict[str, dict[float, float]] = {}
    in_air = repeated = 0
    has_raw_cast = False
    for name, logged in casts.items():
        levels = cast_levels.in_water(cast_levels.downwards(logged))
        in_air += len(logged) - len(levels)
        if is_raw := cast_levels.is_raw(logged):
            levels = cast_levels.below_soak(levels)
            has_raw_cast = True
        if faults := cast_levels.faults_of(levels):
            problems += faults
        elif other := cast_levels.second_cast(levels):
            problems.append(
                f"{other.row.where}: depths come twice with different speeds, as in several casts. "
                "Tell them apart with a profile_id column."
            )
        else:
            speeds[name] = cast_levels.one_speed_a_depth(levels, is_raw) if levels else {}
            if not is_raw:
                repeated += len(levels) - len(speeds[name])
    if in_air:
        note(f"Dropped {in_air:,} rows that were logged in air.")
    if has_raw_cast:
        note(
            f"Raw scans are binned by the metre, without the top {cast_levels.SURFACE_M:g} m, "
            "where an instrument soaks."
        )
    if repeated:
        note(f"Averaged {repeated:,} rows with others at the same depth.")
    return speeds


def read_profiles(path: Path, headers: Mapping[str, str] | None = None) -> list[MeasuredProfile]:
    """Return thinned profiles, sorted by name. The shallowest speed holds up to the surface.

    `headers` names columns by role: profile, depth, pressure, speed, temperature or salinity.
    """
    sheet = read_cast_sheet(path, headers or {})
    note("Columns: " + ", ".join(f"{role} from {name!r}" for role, name in sheet.headers.items()))
    for role, rivals in sheet.rivals.items():
        others = " or ".join(map(repr, rivals))
        warn(f"The {role} is taken from {sheet.headers[role]!r}, not from {others}.")
    if "speed" not in sheet.headers:
        note("Sound speed is computed from temperature and salinity, by TEOS-10.")
    problems: list[str] = []
    logged = _casts_in(sheet, problems)
    check_limit(str(path), len(logged), MAX_PROFILES, "profiles")
    casts = _speeds_by_depth(logged, problems)
    if not problems:
        problems = [
            f"{name} needs two levels or more, one at 3 m or deeper."
            for name, levels in casts.items()
            if len(levels) < 2 or max(levels) < 3
        ]
    if problems or not casts:
        raise problem_list(f"{path} cannot be used:", problems or ["No row has all of its values."])

    profiles, worst_mps = [], 0.0
    for name, levels in sorted(casts.items()):
        depths, speeds = zip(*sorted(({0.0: levels[min(levels)]} | levels).items()), strict=True)
        kept = thinned(depths, speeds)
        depth_m, speed_mps = [depths[at] for at in kept], [speeds[at] for at in kept]
        profiles.append(MeasuredProfile(name=name, depth_m=depth_m, sound_speed_mps=speed_mps))
        worst_mps = max(worst_mps, np.abs(np.interp(depths, depth_m, speed_mps) - speeds).max())
    note(
        f"Profiles read: {len(profiles):,}. Thinning each to at most {MAX_POINTS} points moved no "
        f"speed by more than {worst_mps:.2f} m/s."
    )
    return profiles
