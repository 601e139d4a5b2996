"""Teaching a chat model its side of a dialogue, on the very prompts that it is asked with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from uabench_hf.model import Message
from uabench_hf.model_adapters.hf import Chat
from uabench_hf.model_adapters.hf.carried_cache import Tokens, positions, shared_length
from uabench_hf.model_adapters.hf.chat_model import ChatModel, logits_only_at
from uabench_hf.model_adapters.hf.prompts import Prompter, append_tokens


@dataclass(frozen=True)
class _AnsweredPrompt:
    """A prompt and its answer, with the earlier answers that stand in it as they were generated."""

    example: int
    prompt: Chat
    answer: Tokens
    spans: dict[int, range]
    """For each turn from 0, where its answer lies, counted back from the prompt's end."""


def _end_of_turn(prompter: Prompter) -> int:
    """Return the stop token that the template itself puts after an answer."""
    chat = [Message("user", "Q"), Message("assistant", "A"), Message("user", "Q")]
    first, second = prompter.text_prompts([Chat(chat[:1]), Chat(chat)])
    rest = second[shared_length(first, second) :]
    return next((id_ for id_ in rest if id_ in prompter.stop_ids), prompter.stop_ids[0])


def _rows(
    prompter: Prompter, number: int, example: Chat, end_of_turn: int
) -> list[_AnsweredPrompt]:
    """Return one row if each prompt extends the turn before it, and otherwise one a turn."""
    ends = range(1, len(example.messages), 2)
    chats = [replace(example, messages=example.messages[:end]) for end in ends]
    prompts = prompter.text_prompts(chats)
    rows = []
    starts: dict[int, tuple[int, int]] = {}
    for turn, (chat, prompt) in enumerate(zip(chats, prompts, strict=True)):
        text = example.messages[ends[turn]].text
        answer = [*prompter.tokenizer.encode(text, add_special_tokens=False), end_of_turn]
        starts[turn] = (len(prompt), len(answer))
        whole = prompt + answer
        if turn + 1 == len(chats) or prompts[turn + 1][: len(whole)] != whole:
            spans = {
                earlier: range(start - len(prompt), start - len(prompt) + length)
                for earlier, (start, length) in starts.items()
            }
            rows.append(_AnsweredPrompt(number, chat, answer, spans))
            starts = {}
    return rows


class AnswerLoss(torch.nn.Module):
    def __init__(self, chat_model: ChatModel) -> None:
        super().__init__()
        self.model = chat_model.model
        self._prompter = chat_model.prompter
        self._end_of_turn = _end_of_turn(self._prompter)

    def forward(self, examples: Sequence[Chat]) -> tuple[torch.Tensor, torch.Tensor]:
        """Return, by example and turn, the answer's mean token loss and whether all of it is right.

        An example has questions and right answers in turn. Each answer weighs the same,
        or an explanation would drown the two letters.
        """
        rows = [
            row
            for number, example in enumerate(examples)
            for row in _rows(self._prompter, number, example, self._end_of_turn)
        ]
        batch = self._prompter.encode([row.prompt for row in rows])
        width = batch["input_ids"].shape[1]
        longest = max(len(row.answer) for row in rows)
        # What pads an answer comes after it, so no labelled position can see it.
        answers = [row.answer + row.answer[-1:] * (longest - len(row.answer)) for row in rows]
        append_tokens(batch, answers)
        batch["position_ids"] = positions(batch["attention_mask"])

        turns = len(examples[0].messages) // 2
        at_row, at_column, answer_of = torch.tensor(
            [
                (number, width + offset, row.example * turns + turn)
                for number, row in enumerate(rows)
                for turn, span in row.spans.items()
                for offset in span
            ]
        ).T
        targets = batch["input_ids"][at_row, at_column]
        with logits_only_at(self.model, lambda hidden: hidden[None, at_row, at_column - 1]):
            inputs = batch.to(self.model.device, dtype=self.model.dtype)
            logits = self.model(**inputs, use_cache=False).logits[0].float()

        targets, answer_of = targets.to(logits.device), answer_of.to(logits.device)
        losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        zeros = logits.new_zeros(len(examples) * turns)
        mean_losses = zeros.index_add(0, answer_of, losses) / answer_of.bincount()
        mistakes = zeros.index_add(0, answer_of, (logits.argmax(-1) != targets).float())
        return mean_losses.view(-1, turns), (mistakes == 0).view(-1, turns)
