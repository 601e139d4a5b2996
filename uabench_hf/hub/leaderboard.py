"""Ranking submissions, each scored again from its predictions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from uabench_hf.console import progress
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.files import json_sha256
from uabench_hf.hub.entries import Board, Entry
from uabench_hf.hub.privacy import scrubber
from uabench_hf.hub.private_sources import private_in_configs, private_in_runs
from uabench_hf.hub.repository import Repository, Snapshot
from uabench_hf.hub.submission import (
    FOLDER,
    MAX_SUBMISSION_BYTES,
    Claim,
    Submission,
    parse_submission,
    submission_of,
)
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.dataset_folder import DatasetFolder, HubFolder, StoredConfig, open_folder
from uabench_hf.store.dialogue_columns import taxonomy_of
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.run_search import runs_in

MAX_SUBMISSIONS = 5_000
_REASON_CHARACTERS = 300


class _SetAside(Exception):
    """The fault is the entry's. Any other error stops the leaderboard, and blames no entry."""


@contextmanager
def _entrys_fault() -> Iterator[None]:
    try:
        yield
    except UABenchError as error:
        raise _SetAside(str(error)) from None


class Truth:
    """The configs whose own ids, labels and groups the entries are scored against."""

    def __init__(self, folders: Sequence[DatasetFolder]) -> None:
        self._configs = [
            StoredConfig(folder, info) for folder in folders for info in folder.index().configs
        ]
        if not self._configs:
            raise UABenchError(
                f"Entries are scored against the dataset's own labels, and there is no config in "
                f"{', '.join(map(str, folders))}. Name a dataset folder or repository with --data."
            )
        self.used: list[ConfigInfo] = []
        """The configs that entries have been scored against."""

    def config(self, claim: Claim) -> StoredConfig:
        """Return a config that has the claim's digest and, if it names one, its split."""
        benchmark, split = claim.benchmark, claim.split
        for config in self._configs:
            info = config.info
            has_split = split is None or split in info.splits
            if (info.digest, info.kind) == (benchmark.digest, claim.config_kind) and has_split:
                # Checked now, since a damaged config is no entry's fault.
                for each in [split] if split else info.splits:
                    config.shard_paths(each)
                if info.kind == "dialogue":
                    taxonomy_of(info)
                self.used.append(info)
                return config
        part = f"{split} split of " if split else ""
        raise _SetAside(
            f"It cannot be checked: --data holds no {part}{benchmark.config} with digest "
            f"{benchmark.digest[:12]}."
        )


@dataclass(frozen=True)
class Source:
    label: str
    """Its file in the repository, or its run's folder name: never a local path."""
    read: Callable[[], Submission]
    origin: Snapshot | RunFolder | None = None


@dataclass(frozen=True)
class Ranked:
    rank: int
    entry: Entry
    submission: str
    date: str
    facts: Mapping[str, str]
    """What the submission says of its model and of how it was run."""


@dataclass
class Leaderboard:
    boards: dict[Board, list[Ranked]] = field(default_factory=dict)
    set_aside: list[tuple[str, str]] = field(default_factory=list)
    """(submission, reason) pairs."""


def _read_file(size_bytes: int, fetch: Callable[[], Path]) -> Submission:
    with _entrys_fault():
        check_limit("The file", size_bytes, MAX_SUBMISSION_BYTES, "bytes")
    content = fetch().read_bytes()
    with _entrys_fault():
        return parse_submission(content)


def _read_run(run: RunFolder, label: str) -> Submission:
    try:
        return submission_of(run)
    except UABenchError as error:
        raise _SetAside(str(error).replace(f"{run.path} ", f"{label} ")) from None


def _repository_sources(snapshot: Snapshot) -> list[Source]:
    sources = [
        Source(path, partial(_read_file, file.size, partial(snapshot.fetch, path)), snapshot)
        for path, file in sorted(snapshot.files.items())
        if path.startswith(f"{FOLDER}/")
    ]
    if not sources:
        raise UABenchError(
            f"{snapshot.repository} has no submissions. `uabench push results` adds them."
        )
    return sources


def _repository_named(text: str) -> tuple[Repository, str | None] | None:
    """Return the repository and revision that the text names, or None if it is a path."""
    folder = open_folder(text)
    if isinstance(folder, HubFolder):
        return Repository(folder.repo_id, "dataset"), folder.revision
    return None


def only_repository(places: Sequence[str]) -> Repository:
    """Return the repository whose ranking this is, and which may therefore show it."""
    named = _repository_named(places[0])
    if len(places) > 1 or named is None or named[1] not in (None, "main"):
        raise UABenchError(
            "--push writes a repository's ranking back to it, so give just that one, without a "
            "revision. `uabench push results` adds runs to it."
        )
    return named[0]


def sources_in(places: Sequence[str]) -> list[Source]:
    """List the submissions of repositories, runs, folders of runs and submission files."""
    sources = []
    seen: set[Path] = set()
    for place in dict.fromkeys(places):
        path = Path(place).expanduser()
        label = path.resolve().name
        if named := _repository_named(place):
            try:
                snapshot = named[0].snapshot(named[1])
            except UABenchError as error:
                raise UABenchError(f"{error} ({place} is not a folder here either.)") from None
            sources += _repository_sources(snapshot)
        elif path.is_file():
            sources.append(Source(label, partial(_read_file, path.stat().st_size, path.absolute)))
        elif runs := runs_in(path):
            for run in (run for run in runs if run.resolve() not in seen):
                seen.add(run.resolve())
                own = label if run == path else run.relative_to(path).as_posix()
                folder = RunFolder(run)
                sources.append(Source(own, partial(_read_run, folder, own), folder))
        else:
            raise UABenchError(
                f"{place} is not a run folder, a folder of runs, a submission file or OWNER/NAME."
            )
    check_limit("The leaderboard", len(sources), MAX_SUBMISSIONS, "submissions")
    return sources


def private_content(sources: Sequence[Source], truth: Truth) -> list[str]:
    """Say why a ranking is private. Entries that were set aside count, as they are named too."""
    reasons, runs = private_in_configs(truth.used), []
    for origin in (source.origin for source in sources):
        if isinstance(origin, Snapshot) and origin.is_private:
            reasons.append(f"{origin.repository.name} is private")
        elif isinstance(origin, RunFolder):
            with suppress(UABenchError):  # a damaged run.json gives nothing away
                runs.append(origin.info)
    return reasons + private_in_runs(runs)


def _ranked(entries: Sequence[Ranked]) -> list[Ranked]:
    """Order by the first score. Equal scores share a rank."""
    values = [next(iter(each.entry.scores.values()))["value"] or 0.0 for each in entries]
    ranked = [
        replace(each, rank=1 + sum(other > value for other in values))
        for value, each in zip(values, entries, strict=True)
    ]
    return sorted(ranked, key=lambda each: (each.rank, each.entry.model, each.submission))


def rank(sources: Sequence[Source], truth: Truth) -> Leaderboard:
    scrub = scrubber()
    leaderboard = Leaderboard()
    entries: dict[Board, dict[str, Ranked]] = defaultdict(dict)

    def set_aside(label: str, fault: _SetAside) -> None:
        reason = " ".join(str(fault)[:_REASON_CHARACTERS].split())
        leaderboard.set_aside.append((label, scrub(reason)))

    for source in progress(sources, "Scoring", unit="submission"):
        try:
            submission = source.read()
        except _SetAside as fault:
            set_aside(source.label, fault)
            continue
        date, facts = submission.created[:10], submission.facts
        for claim in submission.claims:
            try:
                config = truth.config(claim)
                with _entrys_fault():
                    entry = claim.rescored(config)
            except _SetAside as fault:
                part = (
                    "" if claim is submission else f" ({claim.model} on {claim.benchmark.config})"
                )
                set_aside(source.label + part, fault)
                continue
            # Two runs can hold one result, as a training run and a transfer of its model do.
            same = entry.model, entry.trained_on_benchmark, facts, entry.scores, claim.predictions
            ranked = Ranked(0, entry, source.label, date, facts)
            entries[entry.board].setdefault(json_sha256(same), ranked)
    order = sorted(
        entries, key=lambda b: (b.kind, b.config, b.digest, "non-" in b.protocol, b.protocol)
    )
    leaderboard.boards = {board: _ranked(list(entries[board].values())) for board in order}
    return leaderboard
