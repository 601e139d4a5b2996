"""Dialogues a second when batching and carrying the cache, against the plain loop.

    uabench finetune small --out models/small
    python -m benchmarks.cache_carry models/small

The plain loop takes one dialogue at a time and encodes its clip again at every turn. Both go
through the runner's own conversation loop, in float32, on the same class-balanced clips.
"""

import argparse
import time
from statistics import mean, median

import torch

from uabench_hf.model_adapters import hf
from uabench_hf.store.dataset_folder import open_config, open_folder
from uabench_hf.tasks.dialogue.conversation import Conversation, converse
from uabench_hf.tasks.dialogue.plan import script_of
from uabench_hf.tasks.dialogue.records import Records, balanced_subset

MODES = {
    "plain": {"batch_size": 1, "carry_cache": False},
    "batched and carried": {"batch_size": 16, "carry_cache": True},
}
REPEATS = 3


def timed_run(model, cases):
    """Return the seconds taken, the clips that the encoder was given, and the replies."""
    batch = [Conversation(script, audio, str(row)) for row, (script, audio) in enumerate(cases)]
    encoded = []
    hook = model.model.model.audio_tower.register_forward_pre_hook(
        lambda _, inputs: encoded.append(len(inputs[0]))
    )
    clock = time.process_time if model.model.device.type == "cpu" else time.perf_counter
    start = clock()
    for first in range(0, len(batch), model.batch_size):
        converse(model, batch[first : first + model.batch_size])
    seconds = clock() - start
    hook.remove()
    return seconds, sum(encoded), [conversation.replies for conversation in batch]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkpoint", help="a folder or Hub id of Qwen2-Audio's architecture")
    parser.add_argument("--data", help="the dataset folder")
    parser.add_argument("--clips", type=int, default=16)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # so that CPU time is the time taken, whatever else is running

    records = Records(open_config(open_folder(arguments.data), None, "dialogue"), "test")
    chosen = sorted(balanced_subset(records.all, arguments.clips), key=lambda each: -each.frames)
    cases = [(script_of(records, record), records.audio(record)) for record in chosen]
    models = {
        name: hf.load(arguments.checkpoint, dtype="float32", **mode) for name, mode in MODES.items()
    }
    runs = {name: [] for name in models}
    for model in models.values():
        timed_run(model, cases[:1])
    for _ in range(REPEATS):
        for name, model in models.items():
            runs[name].append(timed_run(model, cases))

    plain = models["plain"]
    replies = runs["plain"][0][2]
    print(f"{plain.model.num_parameters() / 1e6:.0f}M parameters, {len(cases)} clips")
    print(f"Passed the gate: {mean(len(each) == 3 for each in replies):.0%}")
    for turn in range(3):
        texts = [each[turn] for each in replies if turn < len(each)]
        lengths = [len(plain.prompter.tokenizer.tokenize(text)) for text in texts] or [0]
        print(f"Turn {turn + 1}: {mean(lengths):.1f} tokens a reply, at most {max(lengths)}")
    rates = {}
    for name, results in runs.items():
        rates[name] = len(cases) / median(seconds for seconds, _, _ in results)
        encodings = results[0][1] / len(cases)
        print(f"{name}: {rates[name]:.2f} dialogues a second, {encodings:.2f} encodings a clip")
    print(f"Ratio: {rates['batched and carried'] / rates['plain']:.2f}")
    identical = all(result[2] == replies for results in runs.values() for result in results)
    print(f"Identical replies: {identical}")
    raise SystemExit(0 if identical else 1)


if __name__ == "__main__":
    main()
