"""CPU time of pretrained encoders on 3 s segments, in each precision, on one thread.

python -m benchmarks.encoder_speed [HUB_ID]... [--image-size N]
"""

import argparse
import time

import numpy as np
import torch

from uabench_hf.model_adapters.encoders.pretrained import load_encoder
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint
from uabench_hf.model_adapters.options import EncoderOptions

SEGMENTS = 8


def measure(name: str, options: EncoderOptions) -> None:
    encoder = load_encoder(Checkpoint.find(name), options)
    clips = list(np.random.default_rng(0).normal(0, 0.1, (SEGMENTS, 48_000)).astype(np.float32))
    encoder.embed(clips)  # the first call also checks the encoder
    began_s = time.process_time()
    encoder.embed(clips)
    each_ms = 1000 * (time.process_time() - began_s) / SEGMENTS
    print(f"{name}, {options.dtype}: {each_ms:.1f} ms a segment")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["openai/whisper-tiny", "microsoft/resnet-18"])
    parser.add_argument("--image-size", type=int)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for hub_id in arguments.names:
        for dtype in ("float32", "bfloat16"):
            measure(hub_id, EncoderOptions(dtype=dtype, image_size=arguments.image_size))
