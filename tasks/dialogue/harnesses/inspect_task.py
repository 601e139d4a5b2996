"""An Inspect task that drives our state machine and reports through our scorer."""

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import (
    ChatMessageSystem,
    ChatMessageUser,
    Content,
    ContentAudio,
    ContentText,
    GenerateConfig,
    ModelOutput,
)
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from pydantic import JsonValue, TypeAdapter

from uabench_hf.errors import UABenchError
from uabench_hf.model import Reply, ReplyOutcome
from uabench_hf.model_adapters.openai_server import wav_base64
from uabench_hf.store.dataset_folder import StoredConfig
from uabench_hf.tasks.dialogue.decoders.own import NamedDecoder
from uabench_hf.tasks.dialogue.plan import DialogueJob, dialogue_key, plan_of
from uabench_hf.tasks.dialogue.protocol import next_turn
from uabench_hf.tasks.dialogue.rows import checked_rows
from uabench_hf.tasks.dialogue.scores.judged import judge_rows
from uabench_hf.tasks.dialogue.scores.scorer import score_judgements
from uabench_hf.tasks.dialogue.settings import RunSettings
from uabench_hf.taxonomy import UA_BENCH, Taxonomy

# In a question's metadata, which Inspect sends to no server.
KEY_FIELD = "uabench_key"
OPTIONS_FIELD = "uabench_options"

ROW_FIELD = "uabench_row"
"""In a sample's store."""
TRAINED_FIELD = "uabench_trained_on_benchmark"
PROTOCOL_FIELD = "uabench_protocol"
EXPLAINS_FIELD = "uabench_explains"
"""All three are in the metadata of our provider's output."""

_OUTCOME_OF_STOP: dict[str, ReplyOutcome] = {
    "stop": "complete",
    "max_tokens": "cut",
    "model_length": "cut",
}
# Inspect acts on these itself. They decide how a request is made, and not what it asks for.
_OPERATIONAL = {
    "max_retries",
    "timeout",
    "attempt_timeout",
    "stream_idle_timeout",
    "max_connections",
    "adaptive_connections",
    "max_tool_output",
    "fail_on_refusal",
    "cache",
}


def deciding_settings(config: GenerateConfig) -> dict[str, JsonValue]:
    """Return the settings that are set, but for the operational ones."""
    return config.model_dump(mode="json", exclude_none=True, exclude=_OPERATIONAL)


def _reply_in(output: ModelOutput) -> Reply:
    """Inspect calls a finish that it does not know "unknown", and goes on as if it were good."""
    reason = output.stop_reason if output.choices else "no choice"
    if output.error or reason not in _OUTCOME_OF_STOP:
        raise UABenchError(f"The model broke off its reply ({output.error or reason:.300}).")
    return Reply(output.completion, _OUTCOME_OF_STOP[reason])


@metric(scores="unreduced")
def dialogue_scores(decoder: str, taxonomy: JsonValue = None) -> Metric:
    classes = UA_BENCH if taxonomy is None else TypeAdapter(Taxonomy).validate_python(taxonomy)

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        rows = checked_rows(each.score.metadata or {} for each in scores)
        result = score_judgements(judge_rows(rows, decoder, classes), classes)
        flat = {**result, **result["outcomes"], **result["lexical"]}
        return {name: value for name, value in flat.items() if isinstance(value, int | float)}

    return compute


def dialogue_task(
    config: StoredConfig,
    settings: RunSettings,
    decoder: NamedDecoder,
    condition: str,
    audio_first: bool,
) -> Task:
    plan = plan_of(config, settings)  # in its order, Inspect's own --limit is class-balanced too
    records = plan.records
    stored_settings = settings.model_dump(mode="json")

    @solver
    def gated_dialogue() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            job = DialogueJob(condition, records.by_id[str(state.sample_id)])
            # Read only now: a dataset that held its clips would take gigabytes.
            conversation = plan.conversation(job)
            script, key, replies = conversation.script, conversation.key, conversation.replies
            opening: list[Content] = [ContentText(text=script.questions[0])]
            clip = f"data:audio/wav;base64,{wav_base64(conversation.audio)}"
            opening.insert(0 if audio_first else 1, ContentAudio(audio=clip, format="wav"))
            if state.epoch > 1:  # a sampling model draws from the key, and epochs are to differ
                key = dialogue_key(key, "epoch", str(state.epoch))
            state.messages = [ChatMessageSystem(content=script.system)] if script.system else []
            while turn := next_turn(script, replies, decoder.decode):
                question = ChatMessageUser(
                    content=opening if turn == 1 else script.questions[turn - 1],
                    metadata={KEY_FIELD: key, OPTIONS_FIELD: script.options[turn - 1]},
                )
                state.messages.append(question)
                state = await generate(state)
                replies.append(_reply_in(state.output))
            if (state.output.metadata or {}).get(EXPLAINS_FIELD) is False:
                del replies[2:]  # as in a run, it gets no explanation scores
            row = plan.row(job, conversation)
            state.store.set(ROW_FIELD, decoder.with_letters(row, records.taxonomy))
            return state

        return solve

    @scorer(metrics=[dialogue_scores(settings.versioned_decoder, stored_settings.get("taxonomy"))])
    def gated_leaf() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score:
            row = state.store.get(ROW_FIELD)
            if row is None:
                raise RuntimeError("The dialogue was cut short, so it cannot be scored.")
            (judgement,) = judge_rows([row], settings.versioned_decoder, records.taxonomy)
            return Score(
                value=int(judgement.outcome == "correct"),
                answer=judgement.predicted_leaf,
                explanation=judgement.outcome,
                metadata=row,
            )

        return score

    samples = [
        Sample(plan.script(record).questions[0], target=record.leaf, id=record.id)
        for record in plan.chosen
    ]
    info = config.info
    return Task(
        dataset=MemoryDataset(samples, name=info.name),
        solver=gated_dialogue(),
        scorer=gated_leaf(),
        config=GenerateConfig(temperature=0, max_tokens=settings.max_new_tokens),
        metadata={
            "digest": info.digest,
            "origin": info.origin,
            "condition": condition,
            "settings": stored_settings,
        },
    )
