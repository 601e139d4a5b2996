"""Turning the Hub client's failures into messages that name the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

from uabench_hf.errors import UABenchError

LOG_IN = "Log in with `hf auth login`, or set HF_TOKEN."
RETRY = "Run the same command again to finish."


def _refusal(status: int, reason: str | None, repository: str) -> str:
    if status == 401:
        return f"The Hub did not accept your login for {repository}. {LOG_IN}"
    if status == 403:
        return (
            f"The Hub refused a request for {repository}. Its reason: {reason or 'none given'}\n"
            "If you have no permission, check the name and your token's rights. To add results "
            "to someone else's leaderboard, push them with --pr."
        )
    if status == 412:
        return (
            f"Someone else changed {repository} meanwhile, and nothing of theirs is lost. {RETRY}"
        )
    if status == 429:
        return f"The Hub's rate limit was reached for {repository}. Wait five minutes. {RETRY}"
    if status >= 500:
        return f"The Hub failed with status {status} for {repository}. {RETRY}"
    return (
        f"The Hub refused a request for {repository} with status {status}. {reason or ''}".strip()
    )


def _explained(error: BaseException, repository: str) -> str | None:
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]  # exported lazily

    unreachable = f"Cannot reach the Hub for {repository}, or the connection was lost. {RETRY}"
    # The client wraps what really happened, as with a rate limit during a download.
    deeper = _explained(error.__cause__, repository) if error.__cause__ else None
    match error:
        case errors.RevisionNotFoundError():
            return f"The Hub has no such revision of {repository}."
        case errors.RepositoryNotFoundError():
            return (
                f"The Hub has no repository {repository}, or it is private or gated. "
                "Check the name, and log in with `hf auth login`."
            )
        case errors.RemoteEntryNotFoundError():
            return f"{repository} lacks a file that uabench needs: {error.response.url.path}."
        case errors.HfHubHTTPError():
            return _refusal(error.response.status_code, error.server_message, repository)
        case errors.HFValidationError():
            return f"{repository} is not a valid repository name. {error}"
        case errors.OfflineModeIsEnabled():
            return f"Cannot reach the Hub for {repository}, as HF_HUB_OFFLINE is set."
        case errors.LocalEntryNotFoundError():
            return deeper or unreachable
        case httpx.TransportError() | ConnectionError():
            return unreachable
    return deeper


@contextmanager
def hub_errors(repository: str) -> Iterator[None]:
    try:
        yield
    except UABenchError:
        raise
    except Exception as error:
        if message := _explained(error, repository):
            raise UABenchError(message) from None
        raise
