"""Stop build, import, run and train at random moments, and look at what is left.

python -m benchmarks.interrupts [TRIALS [COMMAND...]]

A trial sends SIGINT, SIGTERM or SIGKILL, to the command or to its whole process group, once it has
used a random share of the CPU time that it needs. It passes if no traceback is printed, every
process ends, all that the dataset folder lists is whole, and the same command then gives the
result of an undisturbed one, with no temporary file left.
"""

import io
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.small_inputs import write_recipe, write_recordings
from uabench_hf.cli import main
from uabench_hf.store.dataset_folder import LocalFolder
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.shards import fault_of

SHARES = {"build": 20, "import": 35, "run": 20, "train": 20, "resnet": 5}
PYTHON_STARTS_S = 0.1  # until then, Ctrl-C meets the interpreter alone
PATIENCE_S = 10


@dataclass(frozen=True)
class Ending:
    status: int
    printed: str
    cpu_s: float
    stop_s: float | None
    """From the signal to the end of the last process. None if the command finished first."""
    survivors: int


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def launch(
    arguments: list[str], work: Path, stop_at_cpu_s: float, number: int, to_group: bool
) -> Ending:
    (work / "tmp").mkdir()
    with (work / "log").open("w") as log:
        command = psutil.Popen(
            [sys.executable, "-m", "uabench_hf", *arguments],
            env=os.environ | {"TMPDIR": str(work / "tmp")},
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    used_s: dict[psutil.Process, float] = {}
    sent = None
    while command.poll() is None:
        with suppress(psutil.NoSuchProcess):
            used_s |= {
                each: sum(each.cpu_times()[:2]) for each in (command, *command.children(True))
            }
            if sent is None and sum(used_s.values()) >= stop_at_cpu_s:
                (os.killpg if to_group else os.kill)(command.pid, number)
                sent = time.monotonic()
        if sent and time.monotonic() > sent + PATIENCE_S:
            break
        time.sleep(0.03)
    deadline = time.monotonic() + PATIENCE_S * (command.poll() is not None)
    while (survivors := list(filter(is_running, used_s))) and time.monotonic() < deadline:
        time.sleep(0.03)
    stop_s = sent and time.monotonic() - sent
    for each in survivors:
        each.kill()
    printed = (work / "log").read_text()
    return Ending(command.wait(), printed, sum(used_s.values()), stop_s, len(survivors))


def in_this_process(arguments: list[str]) -> None:
    with redirect_stderr(io.StringIO()) as printed, redirect_stdout(printed):
        try:
            main(arguments)
        except SystemExit as stop:
            assert stop.code == 0, printed.getvalue()


def prepare(root: Path) -> dict[str, list[str]]:
    """Write the inputs, and return each command but for the folder that it writes."""
    from transformers import ResNetConfig, ResNetModel

    ResNetModel(
        ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic")
    ).save_pretrained(root / "resnet")
    recipe, audio = write_recipe(root / "short.yaml"), write_recordings(root / "audio")
    data = ["--data", str(root / "data")]
    build = ["build", str(recipe), "--scale", "0.001", "--name", "small"]
    importing = ["import", "table", str(audio), "--name", "own"]
    in_this_process([*build, "--workers", "1", *data])
    in_this_process([*importing, *data])
    train = ["ships", "train", "own", *data]
    return {
        "build": [*build, "--workers", "2", "--data"],
        "import": [*importing, "--workers", "2", "--data"],
        "run": ["run", "random", "--control", "silence", "--config", "small-eval", *data, "--out"],
        "train": [*train, "--model", "quick", "--out"],
        "resnet": [*train, "--backbone", str(root / "resnet"), "--epochs", "4", "--out"],
    }


def result_in(out: Path) -> object:
    if (out / "run.json").exists():
        return RunFolder(out).complete_rows()
    return {info.name: info.checksum for info in LocalFolder(out).index().configs}


def faults(ending: Ending, arguments: list[str], work: Path, expected: object) -> Iterator[str]:
    out = work / "out"
    if "Traceback" in ending.printed or "Error" in ending.printed:
        yield "traceback"
    if ending.survivors:
        yield "process left"
    if ending.status not in (0, 130, 143, -signal.SIGINT, -signal.SIGTERM, -signal.SIGKILL):
        yield f"status {ending.status}"
    listed = [file for info in LocalFolder(out).index().configs for file in info.files()]
    if any(fault_of(out / file.path, file, trust_memory=False) for file in listed):
        yield "damaged file"
    one_worker = ["1" if each == "2" else each for each in arguments]  # they start slowly
    in_this_process(one_worker)
    if result_in(out) != expected:
        yield "another result"
    if any(out.rglob(f".{'[0-9a-f]' * 8}.*")) or any((work / "tmp").glob("uabench*")):
        yield "temporary file left"


def trials(root: Path, name: str, command: list[str], count: int) -> Counter[str]:
    draws, work = random.Random(name), root / "work"
    arguments = [*command, str(work / "out")]
    work.mkdir()
    in_this_process(arguments)  # fills the caches, as they will be for every trial
    expected = result_in(work / "out")
    shutil.rmtree(work)
    work.mkdir()
    needed_s = launch(arguments, work, float("inf"), 0, False).cpu_s
    outcomes: Counter[str] = Counter()
    slowest_s = had_written = 0
    while outcomes.total() < count:
        shutil.rmtree(work)
        work.mkdir()
        number = draws.choice([signal.SIGINT, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
        to_group, at_s = draws.random() < 0.5, draws.uniform(PYTHON_STARTS_S, needed_s)
        ending = launch(arguments, work, at_s, number, to_group)
        if ending.stop_s is None:
            continue
        had_written += (work / "out").exists()
        slowest_s = max(slowest_s, ending.stop_s)
        found = ", ".join(faults(ending, arguments, work, expected))
        outcomes[found or "clean"] += 1
        if found:
            print(f"{name}, {number.name} at {at_s:.2f} s: {found}\n{ending.printed[-3000:]}")
    shutil.rmtree(work)
    print(
        f"{name}: {dict(outcomes)}; {had_written} had begun to write; the slowest took "
        f"{slowest_s:.1f} s to end",
        flush=True,
    )
    return outcomes


if __name__ == "__main__":
    total = int(sys.argv[1]) if sys.argv[1:] else 100
    shares = {name: SHARES[name] for name in sys.argv[2:] or SHARES}
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        commands = prepare(Path(scratch))
        for name, share in shares.items():
            count = round(total * share / sum(shares.values()))
            outcomes += trials(Path(scratch), name, commands[name], count)
    print(dict(outcomes))
    sys.exit(set(outcomes) != {"clean"})
