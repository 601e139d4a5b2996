"""Adding submissions to a leaderboard dataset, and proposing their scores to a model's page."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import yaml
from huggingface_hub import EvalResultEntry, eval_result_entries_to_yaml
from pydantic import BaseModel, ValidationError

from uabench_hf.console import note
from uabench_hf.errors import UABenchError
from uabench_hf.hub.dataset_push import Catalogue
from uabench_hf.hub.entries import entry_marks
from uabench_hf.hub.leaderboard_files import EMPTY_CARD
from uabench_hf.hub.repository import Change, Outcome, Publisher, Repository, Snapshot
from uabench_hf.hub.submission import Claim, Submission, submission_file
from uabench_hf.store.card_edits import CARD_FILE, ExistingCard

TASKS_FILE = "eval.yaml"


def _task_id(claim: Claim, score: str) -> str:
    return f"{claim.benchmark.config}_{claim.benchmark.digest[:8]}_{score}"


def _title(verb: str, paths: Sequence[str]) -> str:
    """Name a change after its files, so that a repeated push finds its own pull request."""
    key = hashlib.sha256("\n".join(sorted(paths)).encode()).hexdigest()[:12]
    return f"{verb} ({key})"


class _ListedTask(BaseModel, extra="allow"):
    id: str


class _TaskList(BaseModel, extra="allow"):
    """A dataset's eval.yaml."""

    evaluation_framework: str | None = None
    tasks: list[_ListedTask]


def _tasks_change(snapshot: Snapshot, tasks: Mapping[str, Claim]) -> Change | None:
    """List the tasks in a benchmark that its owner has registered. Return None if there is none.

    The Hub accepts an eval.yaml only with a framework from its own list, which lacks uabench. Under
    inspect-ai each task must be spelled out in built-in solvers, and those take no audio.
    """
    if TASKS_FILE not in snapshot.files:
        return None
    try:
        listing = yaml.safe_load(snapshot.fetch(TASKS_FILE).read_bytes())
        benchmark = _TaskList.model_validate(listing)
    except (yaml.YAMLError, ValidationError):
        raise UABenchError(f"{TASKS_FILE} in {snapshot.repository} lists no tasks by id.") from None
    if benchmark.evaluation_framework in (None, "inspect-ai"):
        return None
    known = {task.id for task in benchmark.tasks}
    new = {
        task: {"id": task, "config": claim.benchmark.config, "split": "test"}
        for task, claim in tasks.items()
        if task not in known
    }
    content = yaml.safe_dump(
        listing | {"tasks": [*listing["tasks"], *new.values()]}, sort_keys=False
    )
    return Change(
        _title("List uabench tasks", list(new)), {TASKS_FILE: content.encode()} if new else {}
    )


def _model_change(
    submissions: Mapping[str, Submission], board: Repository, dataset: Repository
) -> Change:
    files = {}
    for path, submission in submissions.items():
        entries = [
            EvalResultEntry(
                dataset_id=dataset.name,
                task_id=_task_id(claim, score),
                value=value,
                date=submission.created,
                source_url=f"{board.url}/blob/main/{path}",
                source_name="Predictions",
                notes=entry_marks(claim.trained_on_benchmark),
            )
            for claim in submission.claims
            for score, value in claim.task_scores().items()
            if value is not None  # the Hub requires a value
        ]
        content = yaml.safe_dump(eval_result_entries_to_yaml(entries), sort_keys=False)
        files[f".eval_results/uabench-{PurePosixPath(path).stem}.yaml"] = content.encode()
    return Change(_title("Add uabench results", list(files)), files)


def _check_holds(dataset: Snapshot, claims: Sequence[Claim]) -> None:
    digests = Catalogue.of(dataset).digests
    for benchmark in (claim.benchmark for claim in claims):
        if dataset.commit and digests.get(benchmark.config) != benchmark.digest:
            raise UABenchError(
                f"{dataset.repository} does not hold {benchmark.config} with digest "
                f"{benchmark.digest[:12]}, which the run used. Push that config there first."
            )


def push_results(
    publisher: Publisher,
    entries: Sequence[Submission],
    to: str,
    *,
    as_pr: bool = False,
    model_repo: str | None = None,
    dataset_repo: str | None = None,
) -> Iterator[Outcome]:
    """Yield each repository's outcome as it is done. All is checked before anything goes up."""
    if dataset_repo and not model_repo:
        raise UABenchError(
            "--dataset-repo says what the entries for --model-repo refer to. Add it."
        )
    board = Repository(to, "dataset")
    submissions, files = {}, {}
    for submission in entries:
        path, content = submission_file(submission)
        submissions[path], files[path] = submission, content

    def board_change(snapshot: Snapshot) -> Change:
        has_card = as_pr or CARD_FILE in snapshot.files
        card = {} if has_card else {CARD_FILE: ExistingCard().renewed(EMPTY_CARD)}
        lacking = [path for path in files if path not in snapshot.files]
        return Change(_title("Add results", lacking), files | card)

    if model_repo is None:
        yield publisher.publish(publisher.look(board, not as_pr), board_change, as_pr)
        return

    claims = [claim for submission in entries for claim in submission.claims]
    tasks = {_task_id(claim, score): claim for claim in claims for score in claim.task_scores()}
    if len(models := sorted({claim.model for claim in claims})) > 1:
        raise UABenchError(
            f"--model-repo is for one model, and these runs have: {', '.join(models)}."
        )
    dataset = Repository(dataset_repo or to, "dataset")
    model = publisher.look(Repository(model_repo, "model"), may_create=False)
    snapshots = [publisher.look(board, not as_pr)]
    if dataset != board:
        snapshots.append(publisher.look(dataset, may_create=False))
        _check_holds(snapshots[-1], claims)
    # --private is about the leaderboard alone. The entries give its scores away, and name both.
    others = replace(publisher, private=False).holding(
        f"{each.repository.name} is private"
        for each in snapshots
        if each.is_private or (each.commit is None and publisher.private)
    )
    others.check_audience(model)
    yield publisher.publish(snapshots[0], board_change, as_pr)
    yield others.publish(model, lambda _: _model_change(submissions, board, dataset), as_pr=True)
    benchmark = others.look(dataset, may_create=dataset == board)
    if listing := _tasks_change(benchmark, tasks):
        yield replace(publisher, private=False).publish(benchmark, lambda _: listing, as_pr)
    else:
        note(
            f"{dataset.name} has no {TASKS_FILE} that can list these tasks, so the Hub will not "
            "rank the entries itself. `uabench leaderboard` does."
        )
