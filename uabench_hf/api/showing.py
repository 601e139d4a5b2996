"""What `Run.show` does: find a record, and write its clip."""

import re
from dataclasses import replace
from pathlib import Path

from uabench_hf.acoustics.audio import encode_flac, encode_wav
from uabench_hf.console import warn
from uabench_hf.errors import UABenchError
from uabench_hf.store.dataset_folder import Location, open_folder
from uabench_hf.store.outputs import write_output
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.dialogue.rows import ORIGINAL
from uabench_hf.tasks.dialogue.showing import ShownRecord, find_record

_LONGEST_STEM = 150


def show_record(
    run: RunFolder, record_id: str, condition: str, out: Path | None, data: Location
) -> ShownRecord:
    if out and (out.suffix.lower() not in (".wav", ".flac") or out.is_dir()):
        raise UABenchError(f"--out takes a file that ends in .wav or .flac, not {out}.")
    folder = open_folder(data)
    shown, audio = find_record(run, record_id, condition, folder)
    if audio is None:
        lack = (
            f"The clip of {record_id} is not in the run, and {folder} has no {run.info.config} "
            f"with digest {run.info.digest[:12]}. Name the dataset folder with --data."
        )
        if out:
            raise UABenchError(lack)
        warn(lack)
        return shown
    content = encode_wav(audio) if out and out.suffix.lower() == ".wav" else encode_flac(audio)
    if out is None:
        name = record_id if condition == ORIGINAL else f"{record_id}-{condition}"
        out = Path(re.sub(r"[^\w-]+", "-", name, flags=re.ASCII)[:_LONGEST_STEM] + ".flac")
    write_output(out, content)
    return replace(shown, clip=out)
