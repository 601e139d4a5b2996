"""Reading one commit of a Hub repository, and changing the repository in a way that can repeat."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.hf_api import DatasetInfo, ModelInfo, RepoFile, SpaceInfo

from uabench_hf.console import format_bytes, note, warn
from uabench_hf.errors import UABenchError, check_limit
from uabench_hf.files import file_sha256
from uabench_hf.store.card_edits import CARD_FILE
from uabench_hf.store.hub_errors import LOG_IN, RETRY, hub_errors
from uabench_hf.store.versioned import MAX_DOCUMENT_BYTES

_FILES_PER_COMMIT = 50  # the Hub's documentation advises at most about 100
_TIMEOUT_S = 30


@dataclass(frozen=True)
class Repository:
    name: str
    kind: Literal["dataset", "model", "space"]

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.name, re.ASCII):
            raise UABenchError(f"{self.name!r} does not name a repository. Write OWNER/NAME.")

    def __str__(self) -> str:
        return f"{self.name} (a {self.kind})"

    @property
    def url(self) -> str:
        """The public address, never that of a mirror which HF_ENDPOINT names."""
        return (
            f"https://huggingface.co/{'' if self.kind == 'model' else f'{self.kind}s/'}{self.name}"
        )

    def _info(self, revision: str | None = None) -> DatasetInfo | ModelInfo | SpaceInfo:
        api = HfApi()
        if self.kind == "space":
            return api.space_info(
                self.name,
                revision=revision,
                timeout=_TIMEOUT_S,
                expand=["sha", "private", "visibility"],
            )
        ask = api.dataset_info if self.kind == "dataset" else api.model_info
        return ask(self.name, revision=revision, timeout=_TIMEOUT_S)

    def is_private(self) -> bool:
        with hub_errors(str(self)):
            return _is_private(self._info())

    def snapshot(self, revision: str | None = None, missing_ok: bool = False) -> "Snapshot":
        with hub_errors(str(self)):
            try:
                info = self._info(revision)
            except RepositoryNotFoundError:
                if missing_ok:
                    return Snapshot(self)
                raise
            tree = HfApi().list_repo_tree(
                self.name, repo_type=self.kind, revision=info.sha, recursive=True
            )
            files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
        return Snapshot(self, info.sha, files, _is_private(info))


def _is_private(info: DatasetInfo | ModelInfo | SpaceInfo) -> bool:
    # A protected Space hides its files, but serves its page to everyone.
    return bool(info.private) and getattr(info, "visibility", None) != "protected"


@dataclass(frozen=True)
class Snapshot:
    """One commit's files. A repository that does not exist yet has no commit."""

    repository: Repository
    commit: str | None = None
    files: Mapping[str, RepoFile] = field(default_factory=dict)
    is_private: bool = False
    is_known: bool = True
    """False if a dry run could not reach the Hub."""

    def fetch(self, path: str) -> Path:
        name, kind = self.repository.name, self.repository.kind
        check_limit(f"{path} in {name}", self.files[path].size, MAX_DOCUMENT_BYTES, "bytes")
        with hub_errors(str(self.repository)):
            return Path(HfApi().hf_hub_download(name, path, repo_type=kind, revision=self.commit))

    def holds(self, path: str, content: bytes) -> bool:
        if (stored := self.files.get(path)) is None:
            return False
        if stored.lfs:
            return stored.lfs.sha256 == hashlib.sha256(content).hexdigest()
        git_blob = b"blob %d\0%b" % (len(content), content)
        return stored.blob_id == hashlib.sha1(git_blob, usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class LargeFile:
    """A file on disk whose path in the repository never holds other content."""

    source: Path
    size_bytes: int
    sha256: str


@dataclass(frozen=True)
class Change:
    """What a repository should hold. Nothing that is not listed here leaves the machine."""

    title: str
    files: Mapping[str, bytes]
    """They go up in one commit, with the deletions, once the large files are all there."""
    large_files: Mapping[str, LargeFile] = field(default_factory=dict)
    deletions: Sequence[str] = ()

    def lacking_in(self, snapshot: Snapshot) -> "Change":
        sizes = {path: stored.size for path, stored in snapshot.files.items()}
        return Change(
            self.title,
            {path: each for path, each in self.files.items() if not snapshot.holds(path, each)},
            {p: each for p, each in self.large_files.items() if sizes.get(p) != each.size_bytes},
            [path for path in self.deletions if path in snapshot.files],
        )

    @property
    def sizes(self) -> dict[str, int]:
        large = {path: file.size_bytes for path, file in self.large_files.items()}
        return large | {path: len(content) for path, content in self.files.items()}


@dataclass
class Outcome:
    """What a push did or, in a dry run, would do."""

    repository: str
    kind: str
    dry_run: bool
    created: bool
    uploads: dict[str, int]
    """Each file's size in bytes."""
    deletions: list[str]
    commit: str | None = None
    pull_request: str | None = None
    tag: str | None = None
    private: bool = False
    """Whether only the owner can see the repository."""

    def text(self) -> str:
        visibility = "private" if self.private else "public"
        what = f"new {self.kind}" if self.created else self.kind
        where = f"{self.repository} (a {what}, {visibility})"
        if self.uploads or self.deletions:
            verb = "Would upload" if self.dry_run else "Uploaded"
            lines = [f"{verb} {format_bytes(sum(self.uploads.values()))} to {where}:"]
        else:
            lines = [f"Nothing to upload: {where} is up to date."]
        lines += [f"  {path} ({size:,} bytes)" for path, size in self.uploads.items()]
        lines += [f"  {path} (deleted)" for path in self.deletions]
        lines += [f"Pull request: {self.pull_request}"] if self.pull_request else []
        return "\n".join(lines + ([f"Tag: {self.tag}"] if self.tag else []))


@dataclass(frozen=True)
class Publisher:
    dry_run: bool = False
    private: bool = False
    """The user wants the repository to be private."""
    public: bool = False
    """The user allows private content to be seen by everyone."""
    private_content: Sequence[str] = ()
    """Each reason why what is pushed is private."""

    def __post_init__(self) -> None:
        if self.private and self.public:
            raise UABenchError("Give either --private or --public.")

    def holding(self, private_content: Iterable[str]) -> "Publisher":
        reasons = dict.fromkeys([*self.private_content, *private_content])
        return replace(self, private_content=list(reasons))

    @property
    def _keeps_private(self) -> bool:
        return self.private or (bool(self.private_content) and not self.public)

    def check_audience(self, snapshot: Snapshot) -> None:
        """Refuse a public repository for what has to stay private."""
        if not self._keeps_private or snapshot.commit is None or snapshot.is_private:
            return
        if self.private:
            raise UABenchError(
                f"{snapshot.repository} is public, and --private only applies to a new repository. "
                "Make it private in its settings, or leave out --private."
            )
        raise UABenchError(
            f"{snapshot.repository} is public, and this push is private: "
            f"{'; '.join(self.private_content)}. Choose a private or new repository, or pass "
            "--public to let everyone see it."
        )

    def _audience(self, snapshot: Snapshot, is_private: bool) -> str:
        owner = snapshot.repository.name.partition("/")[0]
        who = "everyone. It is public"
        if is_private:
            who = f"only {owner}, with its members if it is an organisation. It is private"
        if not snapshot.is_known:
            who += " if it is new, which could not be checked"
        elif snapshot.commit is None and not (is_private or self.public):
            who += ", unless its organisation makes new repositories private"
        text = f"Who can see {snapshot.repository}: {who}."
        if self.private_content and not self.private:
            text += f" Note that {'; '.join(self.private_content)}."
        if self.private_content and is_private and snapshot.commit is None and not self.private:
            text += " --public would let everyone see it."
        return text

    def look(self, repository: Repository, may_create: bool) -> Snapshot:
        if not self.dry_run:
            if get_token() is None:
                raise UABenchError(f"You are not logged in to the Hub. {LOG_IN}")
            return repository.snapshot(missing_ok=may_create)
        try:
            return repository.snapshot(missing_ok=may_create)
        except UABenchError as error:
            warn(f"{error}\nThe list is what an empty repository would get.")
            return Snapshot(repository, is_known=False)

    def publish(
        self, snapshot: Snapshot, wanted: Callable[[Snapshot], Change], as_pr: bool = False
    ) -> Outcome:
        """Bring a repository to what `wanted` makes of its present state."""
        repository = snapshot.repository
        self.check_audience(snapshot)
        change = wanted(snapshot).lacking_in(snapshot)
        is_new = snapshot.commit is None and not as_pr
        outcome = Outcome(repository.name, repository.kind, self.dry_run, is_new, {}, [])
        outcome.commit = snapshot.commit
        outcome.private = self._keeps_private if is_new else snapshot.is_private
        note(self._audience(snapshot, outcome.private))
        if not change.sizes and not change.deletions:
            return outcome
        if as_pr and snapshot.commit and (earlier := _open_pull_request(repository, change.title)):
            outcome.pull_request = earlier
            return outcome
        _check_large_files(change, thoroughly=not self.dry_run)
        outcome.uploads, outcome.deletions = change.sizes, list(change.deletions)
        if self.dry_run:
            outcome.pull_request = "would be opened" if as_pr else None
            return outcome
        with _upload_errors(repository):
            if is_new:
                self._create(repository)
                # The client says nothing if it has appeared meanwhile, perhaps in public.
                snapshot = repository.snapshot()
                self.check_audience(snapshot)
                outcome.private = snapshot.is_private
            _send_large_files(repository, change)
            if change.large_files:  # hours may have passed, so look again
                snapshot = repository.snapshot()
                self.check_audience(snapshot)
            if is_new or change.large_files:
                change = wanted(snapshot).lacking_in(snapshot)
            outcome.commit, outcome.pull_request = _commit(snapshot, change, as_pr)
        return outcome

    def _create(self, repository: Repository) -> None:
        HfApi().create_repo(
            repository.name,
            repo_type=repository.kind,
            private=False if self.public else self._keeps_private or None,
            space_sdk="static" if repository.kind == "space" else None,
            exist_ok=True,
        )


@contextmanager
def _upload_errors(repository: Repository) -> Iterator[None]:
    try:
        with hub_errors(str(repository)):
            yield
    except UABenchError:
        raise
    except (RuntimeError, ValueError) as error:  # how the Xet and LFS uploaders give up
        raise UABenchError(f"The upload to {repository} failed: {error}. {RETRY}") from None


def _open_pull_request(repository: Repository, title: str) -> str | None:
    with hub_errors(str(repository)):
        discussions = HfApi().get_repo_discussions(
            repository.name,
            repo_type=repository.kind,
            discussion_type="pull_request",
            discussion_status="open",
        )
        try:
            return next((each.url for each in discussions if each.title == title), None)
        except HfHubHTTPError as error:
            if error.response.status_code == 404:  # a mirror need not serve discussions
                return None
            raise


def _check_large_files(change: Change, thoroughly: bool) -> None:
    """Make sure that each file is the one that was vetted, and not what has taken its place."""
    if change.large_files and thoroughly:
        note(f"Checking {len(change.large_files):,} files.")
    for file in change.large_files.values():
        is_there = file.source.is_file() and file.source.stat().st_size == file.size_bytes
        if not is_there or (thoroughly and file_sha256(file.source) != file.sha256):
            raise UABenchError(
                f"{file.source} is missing or has changed. Build or import its config again."
            )


def _send_large_files(repository: Repository, change: Change) -> None:
    paths = list(change.large_files)
    for start in range(0, len(paths), _FILES_PER_COMMIT):
        batch = paths[start : start + _FILES_PER_COMMIT]
        note(f"Uploading files {start + 1:,} to {start + len(batch):,} of {len(paths):,}.")
        HfApi().create_commit(
            repository.name,
            [CommitOperationAdd(path, change.large_files[path].source) for path in batch],
            repo_type=repository.kind,
            commit_message=f"{change.title}: data files",
        )


def _commit(snapshot: Snapshot, change: Change, as_pr: bool) -> tuple[str | None, str | None]:
    """Return the commit and the address of its pull request."""
    if not change.files and not change.deletions:
        return snapshot.commit, None
    # A change that only adds files of its own cannot clash with another person's.
    replaces = change.deletions or any(path in snapshot.files for path in change.files)
    done = HfApi().create_commit(
        snapshot.repository.name,
        [
            *(CommitOperationAdd(path, content) for path, content in change.files.items()),
            *map(CommitOperationDelete, change.deletions),
        ],
        repo_type=snapshot.repository.kind,
        commit_message=change.title,
        create_pr=as_pr,
        parent_commit=snapshot.commit if replaces or CARD_FILE in change.files else None,
    )
    return done.oid, done.pr_url
