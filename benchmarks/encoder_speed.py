"""CPU time of pretrained encoders on 3 s segments, against their multiplications alone.

    python benchmarks/encoder_speed.py [HUB_ID]...

The floor is the time that an encoder's multiplications would take at the speed of one large
float32 matrix product. Both are measured in turn, on one thread.
"""

import sys
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from uabench_hf.model_adapters.encoders.pretrained import load_encoder
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint
from uabench_hf.model_adapters.options import EncoderOptions

SEGMENTS, REPEATS, MATRIX_SIDE = 16, 7, 1536


def cpu_seconds(work: Callable[[], object]) -> float:
    began_s = time.process_time()
    work()
    return time.process_time() - began_s


def measure(name: str) -> None:
    encoder = load_encoder(Checkpoint.find(name), EncoderOptions())
    clips = list(np.random.default_rng(0).normal(0, 0.1, (SEGMENTS, 48_000)).astype(np.float32))
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE)
    encoder.embed(clips)  # the first call also checks the encoder
    with FlopCounterMode(display=False) as counter:
        encoder.embed(clips)
    products = counter.get_total_flops() / (2 * MATRIX_SIDE**3)
    pairs = [
        (cpu_seconds(lambda: encoder.embed(clips)), products * cpu_seconds(lambda: matrix @ matrix))
        for _ in range(REPEATS)
    ]
    print(
        f"{name}: {1000 * median(own for own, _ in pairs) / SEGMENTS:.1f} ms a segment, for "
        f"{counter.get_total_flops() / SEGMENTS / 1e9:.2f} GFLOP: "
        f"{median(own / floor for own, floor in pairs):.2f} times the floor"
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    for hub_id in sys.argv[1:] or ["openai/whisper-tiny", "microsoft/resnet-18"]:
        measure(hub_id)
