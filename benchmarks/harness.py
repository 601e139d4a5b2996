"""The harness's own cost: an instant model on replica-eval with silence, against decoding alone.

python -m benchmarks.harness [FOLDER]    (after `uabench build`)
"""

import sys
import tempfile
import time
from collections.abc import Sequence

import uabench_hf
from uabench_hf.acoustics.audio import decode
from uabench_hf.store.dataset_folder import open_config, open_folder


class Instant:
    def reply(self, dialogues: Sequence[uabench_hf.Dialogue]) -> list[str]:
        return ["A"] * len(dialogues)


def run_s(data: str | None, limit: int | None = None) -> float:
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        uabench_hf.run(
            Instant(), "replica-eval", controls=["silence"], data=data, out=out, limit=limit
        )
        return time.perf_counter() - started


if __name__ == "__main__":
    data = sys.argv[1] if sys.argv[1:] else None
    clips = list(open_config(open_folder(data), "replica-eval").audio("test"))
    run_s(data, limit=1)  # start-up: imports and fonts
    started = time.perf_counter()
    for clip in clips:
        decode(clip)
    decoding_s = time.perf_counter() - started
    whole_s = run_s(data)
    print(
        f"{len(clips):,} clips plus silence, with scores and the report: {whole_s:.1f} s; "
        f"decoding alone: {decoding_s:.1f} s; ratio {whole_s / decoding_s:.2f}"
    )
