"""Publishing datasets, metrics and results to the Hugging Face Hub, and ranking results."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from uabench_hf.api.arguments import PathLike, as_path, as_run_paths, name_list
from uabench_hf.console import note
from uabench_hf.errors import UABenchError, with_keyword_errors
from uabench_hf.hub import dataset_push, leaderboard_files, metric_push, results_push
from uabench_hf.hub.cards import push_with_card
from uabench_hf.hub.leaderboard import Truth, only_repository, private_content, rank, sources_in
from uabench_hf.hub.private_sources import private_in_runs
from uabench_hf.hub.repository import Outcome, Publisher, Repository
from uabench_hf.hub.submission import submission_of
from uabench_hf.report.formats.markdown import render_markdown
from uabench_hf.store.dataset_folder import Location, local_folder, open_folder
from uabench_hf.store.run_folder import RunFolder


@dataclass(frozen=True)
class Ranking:
    """What `leaderboard` found, and where it was published."""

    entries: list[dict[str, Any]]
    """The rows of leaderboard.parquet."""
    set_aside: list[dict[str, str]]
    """The `submission` and `reason` of each entry that is not ranked."""
    markdown: str
    pushes: list[Outcome] = field(default_factory=list)


class NothingRanked(UABenchError):
    def __init__(self, ranking: Ranking) -> None:
        super().__init__(
            "Every entry was set aside, so nothing was written or pushed. The first was "
            "{submission}: {reason}".format_map(ranking.set_aside[0])
        )
        self.ranking = ranking


def _all_of(pushes: Iterator[Outcome]) -> list[Outcome]:
    """Finish the pushes. If one fails, say what the earlier ones did."""
    done: list[Outcome] = []
    try:
        done.extend(pushes)
    except UABenchError:
        for outcome in done:
            note(outcome.text())
        raise
    return done


def _places(given: PathLike | Iterable[PathLike]) -> list[str]:
    """Take one place or several. Only a string can name a Hub repository, never a Path or Run."""
    several = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    return [each if isinstance(each, str) else str(as_path(each).absolute()) for each in several]


@with_keyword_errors
def push_dataset(
    repo: str,
    *,
    configs: str | Iterable[str] = (),
    data: Location = None,
    tag: str | None = None,
    i_have_the_right_to_share_audio: bool = False,
    overwrite: bool = False,
    private: bool = False,
    public: bool = False,
    dry_run: bool = False,
) -> Outcome:
    """Publish configs with a card. If audio may not be shared, only its split is uploaded.

    Args:
        repo: the dataset repository, OWNER/NAME. It is created if need be.
        configs: what to push. By default, all but your own recordings.
        data: the dataset folder.
        tag: the tag for this revision. By default it is made from the content.
        i_have_the_right_to_share_audio: upload the audio of `configs`, even if it is restricted.
        overwrite: replace a different config of the same name, or a card that you wrote or edited.
        private: make a new repository private.
        public: allow everyone to see what comes from your own recordings or a private repository.
        dry_run: list what would be uploaded, and send nothing.

    Example:
        uabench_hf.push_dataset("me/uabench", configs=["replica-eval"], dry_run=True).uploads
    """
    return dataset_push.push_dataset(
        Publisher(dry_run, private, public),
        repo,
        local_folder(data),
        name_list(configs),
        may_share_audio=i_have_the_right_to_share_audio,
        tag=tag,
        overwrite=overwrite,
    )


@with_keyword_errors
def push_metric(
    repo: str,
    *,
    metric: str | None = None,
    overwrite: bool = False,
    private: bool = False,
    dry_run: bool = False,
) -> list[Outcome]:
    """Publish the metrics as the Spaces REPO and REPO-transfer, for `evaluate.load`.

    Args:
        repo: the Space, OWNER/NAME.
        metric: "dialogue" or "transfer", to push only that one, as `repo`.
        overwrite: replace a card or file that uabench did not write, or that has been edited.
        private: make a new Space private.
        dry_run: list what would be uploaded, and send nothing.

    Example:
        uabench_hf.push_metric("me/uabench", metric="dialogue")
    """
    return _all_of(metric_push.push_metrics(Publisher(dry_run, private), repo, metric, overwrite))


@with_keyword_errors
def push_results(
    runs: PathLike | Iterable[PathLike],
    *,
    to: str,
    name: str | None = None,
    pr: bool = False,
    model_repo: str | None = None,
    dataset_repo: str | None = None,
    private: bool = False,
    public: bool = False,
    dry_run: bool = False,
) -> list[Outcome]:
    """Add runs to a leaderboard dataset. Return what was done to each repository.

    Args:
        runs: finished runs, their folders, or folders of runs.
        to: the leaderboard dataset, OWNER/NAME.
        name: publish the model under this name.
        pr: open a pull request, which needs no write access.
        model_repo: also propose .eval_results entries to this model.
        dataset_repo: the dataset that those entries name. By default it is `to`.
        private: make a new leaderboard private.
        public: allow everyone to see what comes from your own recordings or a private repository.
        dry_run: list what would be uploaded, and send nothing.

    Example:
        uabench_hf.push_results("runs/dsp", to="me/uabench-results", pr=True)
    """
    if not (paths := as_run_paths(runs)):
        raise UABenchError("Name at least one run to push.")
    publisher, folders = Publisher(dry_run, private, public), list(map(RunFolder, paths))
    submissions = [submission_of(folder, name) for folder in folders]
    pushes = results_push.push_results(
        publisher.holding(private_in_runs(folder.info for folder in folders)),
        submissions,
        to,
        as_pr=pr,
        model_repo=model_repo,
        dataset_repo=dataset_repo,
    )
    return _all_of(pushes)


@with_keyword_errors
def leaderboard(
    places: PathLike | Iterable[PathLike],
    *,
    data: Location | Iterable[PathLike] = None,
    out: PathLike | None = None,
    push: bool = False,
    space: str | None = None,
    overwrite: bool = False,
    private: bool = False,
    public: bool = False,
    dry_run: bool = False,
) -> Ranking:
    """Score every entry again from its predictions, and rank the valid ones.

    Args:
        places: leaderboard datasets, OWNER/NAME[@REVISION]; runs or folders of runs; submission
            files.
        data: where the true labels are: one or more dataset folders or Hub datasets.
        out: a folder for the card, the table and the page.
        push: write the card and the table back to the leaderboard dataset.
        space: publish the page as this Space.
        overwrite: replace a card or file that uabench did not write, or that has been edited.
        private: make a new Space private.
        public: allow everyone to see what comes from your own recordings or a private repository.
        dry_run: list what would be uploaded, and send nothing.

    Example:
        print(uabench_hf.leaderboard(["runs/dsp", "runs/duration"], out="board").markdown)
    """
    if not (named := _places(places)):
        raise UABenchError("Name at least one leaderboard dataset, run or submission file.")
    targets = [(only_repository(named), leaderboard_files.dataset_content)] if push else []
    if space:
        targets.append((Repository(space, "space"), leaderboard_files.space_content))
    sources = sources_in(named)
    folders = [open_folder(place) for place in _places(data or ())] or [open_folder()]
    publisher, truth = Publisher(dry_run, private, public), Truth(folders)
    ranked = rank(sources, truth)
    ranking = Ranking(
        entries=leaderboard_files.table_rows(ranked),
        set_aside=[{"submission": label, "reason": reason} for label, reason in ranked.set_aside],
        markdown=render_markdown(leaderboard_files.leaderboard_section(ranked)),
    )
    if not ranked.boards:
        raise NothingRanked(ranking)
    if out is not None:
        folder = as_path(out)
        leaderboard_files.write_leaderboard(ranked, folder, overwrite)
        note(f"Wrote the card and the table to {folder}, and the page to {folder / 'space'}.")
    if targets:
        publisher = publisher.holding(private_content(sources, truth))
    for repository, content_of in targets:
        outcome = push_with_card(publisher, repository, *content_of(ranked), overwrite)
        note(outcome.text())
        ranking.pushes.append(outcome)
    return ranking
