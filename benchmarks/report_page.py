"""How long a report of 12 models on 3 configs takes to open in Chromium.

From the repository's root: python -m benchmarks.report_page [FOLDER_TO_KEEP]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import uabench_hf
from tests.support.browser import opened
from tests.support.made_runs import QUESTIONS, made_rows, made_run
from uabench_hf.acoustics.audio import encode_flac
from uabench_hf.store.run_clips import keep_clip, keep_questions
from uabench_hf.tasks.dialogue.samples import chosen_samples

MODELS, CONFIGS, SOURCES_PER_LEAF = 12, ("replica-eval", "ocean-eval", "harbour-eval"), 100


def make_runs(root: Path) -> None:
    """Write runs of 2,600 records, whose samples are pulses in 6 s of noise."""
    draws, clips = np.random.default_rng(0), []
    for _ in range(400):
        audio = draws.normal(0, 0.02, 96_000)
        audio[draws.integers(88_000) :][:8_000] += 0.5 * np.sin(
            np.arange(8_000) * draws.uniform(0, 3)
        )
        clips.append(encode_flac(audio))
    for config in CONFIGS:
        for at in range(MODELS):
            skills = {"original": at / 14, "silence": 0}
            seed = at + len(config)
            rows = made_rows(skills, SOURCES_PER_LEAF, seed, snr=config == "ocean-eval", sampled=0)
            name = f"laboratory/sonar-language-{at}B-instruct-tuned-step-1000"
            run = made_run(root / config / str(at), rows, name, config=config, digest=config * 6)
            ids = chosen_samples(run)
            keep_questions(run, dict.fromkeys(ids, QUESTIONS))
            for record_id in ids:
                keep_clip(run, record_id, clips[draws.integers(len(clips))])


def main(root: Path) -> None:
    if not (root / "report.html").exists():
        make_runs(root)
        uabench_hf.write_report(root)
    path = (root / "report.html").resolve()
    with opened(path) as page:
        for _ in range(3):
            started = time.perf_counter()
            page.reload()
            page.evaluate(
                "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
            )
            print(
                f"{path.stat().st_size / 1e6:.1f} MB drawn in {time.perf_counter() - started:.2f} s"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
