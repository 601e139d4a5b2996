"""Fetching from Ocean Networks Canada's API, through its own client.

The token travels in every URL, and the client quotes URLs in its errors, so none of them is passed
on as it is. The client's answers hold the token too, so only chosen fields are stored.
"""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence, Set
from pathlib import Path
from typing import Any

from uabench_hf.acoustics.recordings import probe
from uabench_hf.console import note, progress
from uabench_hf.dataset_scripts.ais.places import Deployment
from uabench_hf.dataset_scripts.ais.stretches import Stretch, utc
from uabench_hf.dataset_scripts.onc.archive import (
    DAY_S,
    DEPLOYMENTS_FILE,
    ArchiveName,
    audio_names,
    deployments_in,
    parse_name,
    read_deployment_records,
)
from uabench_hf.dataset_scripts.onc.clips import JOIN_TOLERANCE_S, files_during
from uabench_hf.errors import UABenchError
from uabench_hf.files import check_free_space, scratch_folder, write_json

MAX_PAGES = 1_000
RETRY_WAITS_S = (1, 5, 20)

_FILE_S = 300
_FILE_BYTES = 28_800_044  # 300 s at 32 kHz and 24 bits; FLAC is smaller
_DEPLOYMENT_FIELDS = ("locationCode", "begin", "end", "lat", "lon", "depth")


def _api_time(seconds: float) -> str:
    return utc(seconds).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _is_passing(error: Exception) -> bool:
    """Whether trying again may help: the connection failed, or the server is busy."""
    from requests import HTTPError, RequestException

    if not isinstance(error, HTTPError):
        return isinstance(error, RequestException) and not isinstance(error, ValueError)
    return bool(re.search(r"^(5\d\d|429) |HTTP status (5\d\d|429)", str(error)))


class Downloader:
    def __init__(self, archive: Path, server: str | None) -> None:
        from onc import ONC

        if not os.environ.get("ONC_TOKEN", "").strip():
            raise UABenchError(
                "Set ONC_TOKEN to your token, which is free at data.oceannetworks.ca/Profile."
            )
        self._archive = archive
        self._client = ONC(showWarning=False)
        if server:
            self._client.baseUrl = f"{server.rstrip('/')}/"

    def _call(self, what: str, request: Callable[[Any], Any], argument: Any) -> Any:
        from requests import RequestException

        waits_s = iter(RETRY_WAITS_S)
        while True:
            try:
                return request(argument)
            except (RequestException, KeyError) as error:  # the latter, for a strange error body
                wait_s = next(waits_s, None) if _is_passing(error) else None
                cause = re.sub(r"token=[^&\s]+", "token=...", str(error))
            if wait_s is None:
                cause = cause.replace(self._client.token, "...") if self._client.token else cause
                # Raised out here, so that the client's exception is not attached to ours.
                raise UABenchError(
                    f"Could not fetch {what}: {cause.strip()}\nFinished files are kept; the same "
                    "command goes on from there."
                )
            time.sleep(wait_s)

    def deployments(self, hydrophone: str) -> list[Deployment]:
        what = f"the deployments of {hydrophone}"
        records = self._call(what, self._client.getDeployments, {"deviceCode": hydrophone})
        deployments = deployments_in(records, hydrophone, f"The list of {what}")
        path = self._archive / DEPLOYMENTS_FILE
        earlier = read_deployment_records(path) if path.exists() else []
        kept = [record for record in earlier if record.get("deviceCode") not in (None, hydrophone)]
        fresh = [
            {"deviceCode": hydrophone} | {key: record.get(key) for key in _DEPLOYMENT_FIELDS}
            for record in records
        ]
        write_json(path, kept + fresh)
        return deployments

    def _listing(self, device: str, suffix: str, begin_s: float, end_s: float) -> Iterator[str]:
        # Paged here, because the client's own paging prints to standard output.
        filters = {
            "deviceCode": device,
            "dateFrom": _api_time(begin_s),
            "dateTo": _api_time(end_s),
            "fileExtension": suffix,
        }
        for _ in range(MAX_PAGES):
            what = f"the list of {device}'s files"
            page = self._call(what, self._client.getArchivefileByDevice, filters)
            # The pattern admits no folder, so a name cannot lead out of the archive.
            yield from filter(parse_name, page["files"])
            if not page.get("next"):
                return
            filters = page["next"]["parameters"]
        raise UABenchError(f"The list of {device}'s files is over the limit of {MAX_PAGES} pages.")

    def _fetch(self, names: Sequence[str], description: str) -> None:
        for name in progress(names, description, unit="file"):
            # The client writes in place, so an interrupted file would look finished.
            with scratch_folder(".download-", self._archive) as scratch:
                self._client.outPath = str(scratch)
                self._call(name, self._client.downloadArchivefile, name)
                if not name.lower().endswith(".txt"):
                    probe(Path(scratch, name), wrong_header="refuse")
                Path(scratch, name).replace(self._archive / name)

    def fetch_logs(self, receiver: str, begin_s: float, end_s: float, held: Set[str]) -> None:
        listed = set(self._listing(receiver, "txt", begin_s // DAY_S * DAY_S, end_s))
        if not listed:
            raise UABenchError(f"{receiver} has no AIS logs in that time. Check --ais-device.")
        self._fetch(sorted(listed - held), "AIS logs")

    def fetch_audio(self, hydrophone: str, scenarios: Sequence[Stretch], held: Set[str]) -> None:
        """Fetch the files that overlap a scenario and are not held, in either format."""
        begin_s = min(scenario.begin_s for scenario in scenarios) - _FILE_S
        end_s = max(scenario.end_s for scenario in scenarios)
        listed = audio_names(
            name
            for suffix in ("flac", "wav")
            for name in self._listing(hydrophone, suffix, begin_s, end_s)
        )
        starts_s = [name.start_s for name in listed]
        needed: set[ArchiveName] = {
            listed[at]
            for scenario in scenarios
            for at in files_during(scenario, starts_s)
            if starts_s[at] + _FILE_S > scenario.begin_s + JOIN_TOLERANCE_S
        }
        have = {(name.device, name.start_s) for name in audio_names(held)}
        wanted = sorted(name.name for name in needed if (name.device, name.start_s) not in have)
        note(f"The scenarios need {len(needed):,} audio files; {len(wanted):,} are still to fetch.")
        check_free_space(self._archive, len(wanted) * _FILE_BYTES, "the audio")
        self._fetch(wanted, "Audio")
