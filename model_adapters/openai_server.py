"""`openai:NAME`: a model behind any server that speaks OpenAI's chat completions."""

import base64
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field, JsonValue

from uabench_hf.acoustics.audio import encode_wav
from uabench_hf.arrays import Audio
from uabench_hf.errors import UABenchError, require_extra
from uabench_hf.files import json_sha256
from uabench_hf.model import Dialogue
from uabench_hf.model_adapters.chat_completion import ChatCompletion
from uabench_hf.model_adapters.options import SamplingOptions, parse_options

MAX_CONCURRENCY = 512
MAX_RETRIES = 20

_DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY"
_LOCAL_PATH = re.compile(r"[/\\~.]|[A-Za-z]:[/\\]")
# The protocol sets these, and a run records them as it set them.
_RESERVED_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "temperature"}
_LISTED_TOKENS = 20  # the most that OpenAI and vLLM return
_REFUSED_REQUEST = (400, 422, 500)
_PLAIN_WORD = re.compile(r"[a-z]{1,10}")
_SECRET_FIELD = re.compile(r"key|token$|secret|passw|auth|user", re.IGNORECASE)


class ServerOptions(SamplingOptions):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    base_url: str | None = Field(None, pattern=r"^https?://\S+$")
    api_key_env: str | None = None
    concurrency: int = Field(8, ge=1, le=MAX_CONCURRENCY)
    retries: int = Field(4, ge=0, le=MAX_RETRIES)
    timeout_s: float = Field(300, gt=0, allow_inf_nan=False)
    audio_first: bool = True
    pcm16: bool = False
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    revision: str | None = None
    trained_on_benchmark: bool | None = None


def wav_base64(audio: Audio, pcm16: bool = False) -> str:
    """Return a WAV file of 16 bits, which every server reads, or of floats if 16 would lose any."""
    steps = audio * 2**15
    is_exact = np.array_equal(steps, np.clip(steps.round(), -(2**15), 2**15 - 1))
    return base64.b64encode(encode_wav(audio, "PCM_16" if pcm16 or is_exact else "FLOAT")).decode()


def publishable(value: JsonValue, field: str = "") -> JsonValue:
    """Return request fields as a run records them. Text that might be a secret is hashed."""
    if _SECRET_FIELD.search(field):
        return "set"
    if isinstance(value, dict):
        return {name: publishable(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [publishable(each) for each in value]
    if isinstance(value, str) and not _PLAIN_WORD.fullmatch(value):
        return f"sha256:{json_sha256(value)[:8]}"
    return value


def _listed_letters(response: ChatCompletion, dialogue: Dialogue) -> dict[str, float]:
    if not (tokens := response.likeliest_first_tokens()):
        raise UABenchError(
            "The server returns no log-probabilities, so an answer cannot be chosen by likelihood."
        )
    found = dict.fromkeys(dialogue.options, -math.inf)
    for listed in tokens:
        # Some tokenizers begin a reply with a space.
        if (letter := listed.token.strip()) in found and listed.logprob is not None:
            found[letter] = max(found[letter], listed.logprob)
    return found


class ServerModel:
    takes_spectrogram = True  # a server that cannot take one answers with an error

    def __init__(self, name: str, options: ServerOptions, key: str | None) -> None:
        import openai

        self._name = name
        self._options = options
        self._key = key
        # The client retries lost connections, time-outs, 408, 409, 429 and 5xx, with backoff.
        self._client = openai.OpenAI(
            base_url=options.base_url,
            api_key=key or "none",
            max_retries=options.retries,
            timeout=options.timeout_s,
        )
        # A turn waits for its slowest request, so a batch holds several for each connection.
        self.batch_size = 4 * options.concurrency

    def identity(self) -> dict[str, Any]:
        """A server does not say which weights it holds: `revision` is the user's word for them."""
        settings = self._options.model_dump(include={"audio_first", "pcm16", "revision"})
        # Self-hosted servers name a model by its folder.
        name = PureWindowsPath(self._name).name if _LOCAL_PATH.match(self._name) else self._name
        decoding = self._options.decoding()
        deciding = [self._name, settings, self._options.extra_body]
        identity: dict[str, Any] = {
            "name": name,
            "served": True,
            **settings,
            "decoding": decoding | {"extra_fields": sorted(self._options.extra_body)},
            "fingerprint": json_sha256(deciding if decoding["greedy"] else [*deciding, decoding]),
        }
        if self._options.extra_body:
            identity["protocol"] = {"extra_body": publishable(self._options.extra_body)}
        if self._options.trained_on_benchmark is not None:
            identity["trained_on_benchmark"] = self._options.trained_on_benchmark
        return identity

    def reply(self, dialogues: Sequence[Dialogue]) -> list[str]:
        return [response.reply() for response in self._complete_all(dialogues)]

    def letter_log_probabilities(self, dialogues: Sequence[Dialogue]) -> list[dict[str, float]]:
        """A server lists only its likeliest tokens. A letter that is not among them gets -inf."""
        responses = self._complete_all(
            dialogues, temperature=0, max_tokens=1, logprobs=True, top_logprobs=_LISTED_TOKENS
        )
        return list(map(_listed_letters, responses, dialogues))

    def prompt_token_counts(self, dialogues: Sequence[Dialogue]) -> list[int | None]:
        """Return the server's count for each prompt. An empty clip is not sent."""
        return [response.prompt_tokens() for response in self._complete_all(dialogues)]

    def _complete_all(self, dialogues: Sequence[Dialogue], **fields: Any) -> list[ChatCompletion]:
        pool = ThreadPoolExecutor(self._options.concurrency)
        try:
            return list(pool.map(partial(self._complete, **fields), dialogues))
        finally:
            pool.shutdown(cancel_futures=True)

    def _messages(self, dialogue: Dialogue, empty_reply: str) -> list[Any]:
        opening: list[Any] = [{"type": "text", "text": dialogue.messages[0].text}]
        if len(dialogue.audio):
            clip = {"data": wav_base64(dialogue.audio, self._options.pcm16), "format": "wav"}
            part = {"type": "input_audio", "input_audio": clip}
            opening.insert(0 if self._options.audio_first else 1, part)
        if dialogue.spectrogram:
            url = f"data:image/png;base64,{base64.b64encode(dialogue.spectrogram).decode()}"
            opening.insert(0, {"type": "image_url", "image_url": {"url": url}})
        later = [
            {"role": each.role, "content": each.text or empty_reply}
            for each in dialogue.messages[1:]
        ]
        system = [] if dialogue.system is None else [{"role": "system", "content": dialogue.system}]
        return [*system, {"role": "user", "content": opening}, *later]

    def _request(self, dialogue: Dialogue, fields: Mapping[str, Any]) -> Any:
        import openai

        usual: dict[str, Any] = {"temperature": 0, "max_tokens": dialogue.max_new_tokens}
        if temperature := self._options.temperature:
            usual |= {"temperature": temperature, "seed": self._options.seed_for(dialogue)}
        if self._options.top_p < 1:
            usual["top_p"] = self._options.top_p
        send = partial(
            self._client.chat.completions.with_raw_response.create,
            model=self._name,
            extra_body=self._options.extra_body,
            **{**usual, **fields},
        )
        try:
            return send(messages=self._messages(dialogue, empty_reply=""))
        except openai.APIStatusError as error:
            has_empty_reply = not all(message.text for message in dialogue.messages)
            if not has_empty_reply or error.status_code not in _REFUSED_REQUEST:
                raise
        # Mistral's tokenizer refuses an empty message. It strips a space, leaving the empty turn.
        return send(messages=self._messages(dialogue, empty_reply=" "))

    def _complete(self, dialogue: Dialogue, **fields: Any) -> ChatCompletion:
        """Return a response that holds an answer. Failures are stored, so they name no secret."""
        import openai

        try:
            response = ChatCompletion.model_validate(
                json.loads(self._request(dialogue, fields).content)
            )
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            variable = self._options.api_key_env or _DEFAULT_KEY_VARIABLE
            cause = f"refused access ({error.status_code}). Check the key in {variable}."
        except openai.APIStatusError as error:
            cause = f"answered {error.status_code}: {self._without_secrets(error.response.text)}"
        except openai.APITimeoutError:
            cause = f"did not answer within {self._options.timeout_s:g} s (-M timeout_s)."
        except openai.APIConnectionError:
            cause = "cannot be reached. Check that it is running, and check -M base_url."
        except (openai.APIError, ValueError):
            cause = "sent something other than a chat completion. Does base_url end in /v1?"
        else:
            if (failure := response.failure()) is None:
                return response
            cause = self._without_secrets(failure)
        raise UABenchError(f"The server {cause}")

    def _without_secrets(self, text: str) -> str:
        for secret in (self._key, self._client.base_url.host):
            text = text.replace(secret, "[hidden]") if secret else text
        if _LOCAL_PATH.match(self._name):
            text = text.replace(self._name, self.identity()["name"])
        return " ".join(text.split())[:300]  # some servers echo the whole clip


def load(name: str, /, **given: Any) -> ServerModel:
    require_extra("api", "openai")
    options = parse_options(ServerOptions, given, "openai:")
    if not name:
        raise UABenchError("After openai:, give the name that the server knows the model by.")
    if reserved := sorted(_RESERVED_FIELDS & options.extra_body.keys()):
        raise UABenchError(f"extra_body cannot set {', '.join(reserved)}: the protocol does.")
    if options.temperature and "seed" in options.extra_body:
        raise UABenchError("Give the seed with -M seed=, and not in extra_body.")
    if options.top_p < 1 and "top_p" in options.extra_body:
        raise UABenchError("top_p is given twice: with -M top_p=, and in extra_body.")
    key = os.environ.get(options.api_key_env or _DEFAULT_KEY_VARIABLE, "").strip()
    if options.api_key_env and not key:
        # Not echoed: it may be the key itself.
        raise UABenchError("api_key_env must name an environment variable that holds the key.")
    if not (key or options.base_url or os.environ.get("OPENAI_BASE_URL")):
        raise UABenchError(
            f"Name your server with -M base_url=http://HOST:PORT/v1, or set "
            f"{_DEFAULT_KEY_VARIABLE} to use OpenAI's."
        )
    if not (key.isascii() and key.isprintable()):
        raise UABenchError("The API key holds characters that cannot be sent. Set it again.")
    return ServerModel(name, options, key or None)
