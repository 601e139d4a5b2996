"""Reading a chat completion, in the shapes that OpenAI's API and the common servers send."""

import json

from pydantic import BaseModel, JsonValue

from uabench_hf.model import Reply, ReplyOutcome

# Any other finish is a failure: servers keep adding reasons for breaking off, and send HTTP 200.
_OUTCOME_OF_FINISH: dict[str, ReplyOutcome] = {
    "stop": "complete",
    "eos": "complete",  # Together
    "eos_token": "complete",  # Text Generation Inference
    "stop_sequence": "complete",
    "end_turn": "complete",  # passed on by proxies
    "length": "cut",
    "max_tokens": "cut",
    "model_length": "cut",  # Mistral
}


class _ContentPart(BaseModel):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None


class _Speech(BaseModel):
    transcript: str | None = None


class _AssistantMessage(BaseModel):
    """Thinking that the server sets apart, as `reasoning` or `reasoning_content`, is no reply."""

    content: str | list[_ContentPart] | None = None
    refusal: str | None = None
    audio: _Speech | None = None
    tool_calls: list[JsonValue] | None = None

    @property
    def text(self) -> str:
        written = self.content
        if isinstance(written, list):
            said = (part for part in written if part.type in ("text", "output_text", "refusal"))
            written = "".join(part.text or part.refusal or "" for part in said)
        spoken = self.audio.transcript if self.audio else None
        return (written or spoken or self.refusal or "").strip()


class ListedToken(BaseModel):
    token: str
    logprob: float | None = None


class _Position(BaseModel):
    top_logprobs: list[ListedToken] | None = None


class _LogProbabilities(BaseModel):
    content: list[_Position] | None = None


class _CompletionChoice(BaseModel):
    message: _AssistantMessage | None = None
    finish_reason: str | None = None
    logprobs: _LogProbabilities | None = None
    error: JsonValue = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None


class ChatCompletion(BaseModel):
    choices: list[_CompletionChoice] | None = None
    usage: _Usage | None = None
    error: JsonValue = None

    @property
    def _choice(self) -> _CompletionChoice:
        return self.choices[0] if self.choices else _CompletionChoice()

    @property
    def _outcome(self) -> ReplyOutcome | None:
        return _OUTCOME_OF_FINISH.get(str(self._choice.finish_reason).casefold())

    def failure(self) -> str | None:
        """Return what the server did in place of answering, or None if it answered."""
        if error := self.error or self._choice.error:
            return f"reported an error: {json.dumps(error, ensure_ascii=False)}"
        if self._choice.message is None:
            return "sent something other than a chat completion. Does base_url end in /v1?"
        if self._choice.message.tool_calls:
            return "sent a call of a tool in place of a reply."
        if self._outcome is None:
            return f"broke off its reply ({self._choice.finish_reason or 'no finish reason'})."
        return None

    def reply(self) -> Reply:
        """Return the reply of a completion that has no failure."""
        assert self._choice.message and self._outcome
        return Reply(self._choice.message.text, self._outcome)

    def likeliest_first_tokens(self) -> list[ListedToken]:
        positions = self._choice.logprobs.content if self._choice.logprobs else None
        return (positions[0].top_logprobs or []) if positions else []

    def prompt_tokens(self) -> int | None:
        return (self.usage.prompt_tokens or None) if self.usage else None
