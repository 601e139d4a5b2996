"""The server adapter against a scripted server on loopback. A real one is in test_same_replies."""

import base64
import io
import json
import threading

import numpy as np
import pytest
import soundfile

import uabench_hf
from tests.support.chat_server import KEY, completion, scripted_server  # noqa: F401
from tests.support.dialogues import dialogue, sweep
from tests.support.launch import free_port
from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters.openai_server import load, wav_base64
from uabench_hf.tasks.dialogue.check import check_model, made_up_material


def read_wav(data):
    with soundfile.SoundFile(io.BytesIO(base64.b64decode(data))) as wav:
        return wav.read(dtype="float32"), wav.subtype


def test_a_request_holds_the_clip_the_history_and_greedy_decoding(server):
    clip = sweep(0.2)
    model = load("m", base_url=server.url, audio_first=False, extra_body={"seed": 1})
    assert model.reply([dialogue(clip, "Q1", "B", "Q2", max_new_tokens=7)]) == ["A"]
    (request,) = server.requests
    text, audio = request["messages"][0]["content"]
    assert text == {"type": "text", "text": "Q1"}
    assert np.array_equal(read_wav(audio["input_audio"]["data"])[0], clip)
    assert [(m["role"], m["content"]) for m in request["messages"][1:]] == [
        ("assistant", "B"),
        ("user", "Q2"),
    ]
    assert (request["temperature"], request["max_tokens"], request["seed"]) == (0, 7, 1)
    assert server.authorization == f"Bearer {KEY}"


def test_a_clip_goes_as_16_bits_only_when_that_loses_nothing():
    every_step = (np.arange(-(2**15), 2**15) / 2**15).astype("f4")
    samples, subtype = read_wav(wav_base64(every_step))
    assert subtype == "PCM_16" and np.array_equal(samples, every_step)
    assert read_wav(wav_base64(every_step / 2))[1] == "FLOAT"
    assert read_wav(wav_base64(every_step / 2, pcm16=True))[1] == "PCM_16"


def test_requests_overlap_up_to_the_concurrency_and_keep_their_order(server):
    together, open_now, most = threading.Barrier(3, timeout=60), [], []

    def answer(request):
        open_now.append(1)
        most.append(len(open_now))
        together.wait()
        open_now.pop()
        return completion(request["messages"][0]["content"][1]["text"])

    server.answer = answer
    texts = [f"Q{number}" for number in range(9)]
    model = load("m", base_url=server.url, concurrency=3)
    assert model.reply([dialogue(sweep(0.1), text) for text in texts]) == texts
    assert max(most) == 3


def test_passing_faults_are_retried(server):
    answers = iter([(429, {}), (503, {}), completion("B")])
    server.answer = lambda request: next(answers)
    assert load("m", base_url=server.url).reply([dialogue(sweep(0.1), "Q")]) == ["B"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((500, {"error": f"bad {KEY} at 127.0.0.1" + "x" * 9999}), "answered 500"),
        ((401, {"error": f"Incorrect key {KEY[:9]}"}), "refused access"),
        ((200, {"detail": "hello"}), "other than a chat completion"),
        ((200, "hello"), "other than a chat completion"),
        ((200, {"error": {"message": f"no credit for {KEY}"}}), "reported an error.*no credit"),
        (completion("A", finish_reason="abort"), "broke off"),
        (completion("A", finish_reason="content_filter"), "broke off.*content_filter"),
        (completion("A", finish_reason=None), "no finish reason"),
        (completion(None, tool_calls=[{"id": "1", "type": "function"}]), "call of a tool"),
    ],
)
def test_a_failure_is_no_answer_and_names_no_secret(server, answer, message):
    server.answer = lambda request: answer
    with pytest.raises(UABenchError, match=message) as failure:
        load("m", base_url=server.url, retries=1).reply([dialogue(sweep(0.1), "Q")])
    text = str(failure.value)
    assert KEY[:9] not in text and "127.0.0.1" not in text and len(text) < 400
    assert len(server.requests) <= 2


@pytest.mark.parametrize(
    ("answer", "text", "outcome"),
    [
        (completion(" B\n", "eos_token", tool_calls=[]), "B", "complete"),
        (completion("B", reasoning="The answer is A."), "B", "complete"),
        (completion(None, "length", reasoning_content="The answer is A"), "", "cut"),
        (completion("It is", "model_length"), "It is", "cut"),
        (completion(None, refusal="I cannot."), "I cannot.", "complete"),
        (completion([{"type": "refusal", "refusal": "No."}]), "No.", "complete"),
        (completion(None, audio={"id": "1", "data": "", "transcript": "B"}), "B", "complete"),
        (
            completion(
                [
                    {"type": "thinking", "thinking": [{"type": "text", "text": "A?"}]},
                    {"type": "text", "text": "B"},
                ]
            ),
            "B",
            "complete",
        ),
    ],
)
def test_every_shape_of_message_is_read(server, answer, text, outcome):
    server.answer = lambda request: answer
    (reply,) = load("m", base_url=server.url).reply([dialogue(sweep(0.1), "Q")])
    assert (reply, reply.outcome) == (text, outcome)


def test_extra_fields_are_recorded_without_secrets_and_are_not_standard(
    server, tiny_data, tmp_path
):
    body = {"chat_template_kwargs": {"enable_thinking": False}, "effort": "low", "route": KEY}
    model = load(
        "m", base_url=server.url, temperature=1, top_p=0.9, extra_body=body | {"api_key": "abc"}
    )
    done = uabench_hf.run(model, data=tiny_data, out=tmp_path, limit=2)
    assert server.requests[0]["top_p"] == 0.9 and server.requests[0]["route"] == KEY
    protocol = done.metrics["protocol"]
    assert protocol["decoding"] == {"temperature": 1, "top_p": 0.9}
    recorded = protocol["model_protocol"]["extra_body"]
    assert recorded | {"route": KEY} == body | {"api_key": "set"} and KEY not in recorded["route"]


def test_a_server_that_is_down_is_named():
    model = load("m", base_url=f"http://127.0.0.1:{free_port()}/v1", retries=0)
    with pytest.raises(UABenchError, match="cannot be reached"):
        model.reply([dialogue(sweep(0.1), "Q")])


def test_an_outage_leaves_the_run_incomplete_and_it_resumes(cli, server, tiny_data, tmp_path):
    command = ["run", "openai:m", "-M", f"base_url={server.url}", "-M", "concurrency=1"]
    command += ["-M", "retries=0", "--data", tiny_data, "--out", tmp_path, "--json"]
    server.answer = lambda request: completion() if len(server.requests) < 25 else (500, KEY)
    printed = cli(*command, status=1)
    assert "incomplete" in printed.err and not (tmp_path / "metrics.json").exists()

    server.answer = lambda request: completion()
    scores = json.loads(cli(*command).out)["conditions"]["original"]
    assert scores["l1_accuracy"] == 8 / 13 and scores["outcomes"]["turn1_invalid"] == 0
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY.encode() not in stored and KEY not in printed.err
    assert server.url.encode() not in stored


@pytest.mark.parametrize(("counts_audio", "status"), [(True, 0), (False, 1)])
def test_check_fails_a_server_that_drops_the_audio(cli, server, tiny_data, counts_audio, status):
    def answer(request):
        if not counts_audio:
            opening = request["messages"][0]
            opening["content"] = [part for part in opening["content"] if part["type"] == "text"]
        return completion(prompt_tokens=len(json.dumps(request["messages"])))

    server.answer = answer
    options = ["-M", f"base_url={server.url}", "--data", tiny_data]
    printed = cli("check", "openai:m", *options, status=status)
    assert ("with or without the audio" in printed.out) == (not counts_audio)


@pytest.mark.parametrize(("tokens_per_byte", "outcome"), [(1, "pass"), (0, "inconclusive")])
def test_check_does_not_fail_a_server_that_insists_on_audio(server, tokens_per_byte, outcome):
    def answer(request):
        opening = request["messages"][0]
        clips = [part["input_audio"]["data"] for part in opening["content"] if "text" not in part]
        if not clips:
            return 400, {"error": {"message": "This model requires that the input contain audio."}}
        opening["content"] = [part for part in opening["content"] if "text" in part]
        tokens = len(json.dumps(request["messages"])) + tokens_per_byte * len(clips[0])
        return completion(prompt_tokens=tokens)

    server.answer = answer
    assert check_model(load("m", base_url=server.url), made_up_material()).status == outcome


def test_an_empty_reply_can_be_history_for_mistrals_validator(server):
    from mistral_common.exceptions import MistralCommonException
    from mistral_common.protocol.instruct.request import ChatCompletionRequest
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    tokenizer = MistralTokenizer.v3(is_tekken=True)

    def answer(request):
        messages = [{"role": "user", "content": "Q1"}, *request["messages"][1:]]
        try:
            tokenizer.encode_chat_completion(ChatCompletionRequest.from_openai(messages))
        except MistralCommonException as error:
            return 400, {"error": {"message": str(error)}}
        return completion("Because.")

    model, asked = load("m", base_url=server.url), dialogue(sweep(0.1), "Q1", "A", "Q2", "", "Q3")
    model.reply([asked])
    server.answer = answer
    assert model.reply([asked]) == ["Because."]
    # A server that takes the empty reply gets it unchanged.
    assert [request["messages"][3]["content"] for request in server.requests] == ["", "", " "]


def test_a_system_message_and_a_seed_for_each_reply_are_sent(server):
    batch = [dialogue(sweep(0.1), "Q", key=key, system="Be brief.") for key in "aba"]
    model = load("m", base_url=server.url, concurrency=1, temperature=0.7, seed=3)
    model.reply(batch)
    first, second, third = server.requests
    assert first["messages"][0] == {"role": "system", "content": "Be brief."}
    assert first["temperature"] == 0.7 and first["seed"] == third["seed"] != second["seed"]
    decoding = {"greedy": False, "temperature": 0.7, "seed": 3, "extra_fields": []}
    assert model.identity()["decoding"] == decoding
    greedy = load("m", base_url=server.url).identity()
    assert greedy["decoding"] == {"greedy": True, "extra_fields": []}
    assert greedy["fingerprint"] != model.identity()["fingerprint"]


@pytest.mark.parametrize(("uses_seed", "outcome"), [(True, "pass"), (False, "warning")])
def test_check_notices_a_server_that_ignores_the_temperature(server, uses_seed, outcome):
    server.answer = lambda request: completion(str(request["seed"] * uses_seed))
    verdict = check_model(load("m", base_url=server.url, temperature=1), made_up_material())
    assert [each.status for each in verdict.findings if each.name == "sampling"] == [outcome]


def test_letters_are_read_from_the_servers_likeliest_tokens(server):
    model, batch = load("m", base_url=server.url), [dialogue(sweep(0.1), "Q", letters="ABC")]
    with pytest.raises(UABenchError, match="returns no log-probabilities"):
        model.letter_log_probabilities(batch)
    status, body = completion("The")
    listed = {"The": -0.1, " B": -3.0, "A": -4.0, "B": -5.0, "D": -6.0}
    top = [{"token": token, "logprob": value} for token, value in listed.items()]
    body["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
    server.answer = lambda request: (status, body)
    assert model.letter_log_probabilities(batch) == [{"A": -4.0, "B": -3.0, "C": -np.inf}]
    asked = server.requests[-1]
    assert (asked["logprobs"], asked["top_logprobs"], asked["max_tokens"]) == (True, 20, 1)


def test_the_identity_follows_the_settings_but_not_the_address(server):
    identity = load("/home/me/weights", base_url=server.url).identity()
    assert identity["name"] == "weights" and "/home" not in json.dumps(identity)
    assert identity == load("/home/me/weights", base_url=server.url + "/b", retries=1).identity()
    for change in ({"revision": "2"}, {"extra_body": {"top_k": 1}}, {"audio_first": False}):
        other = load("/home/me/weights", base_url=server.url, **change).identity()
        assert other["fingerprint"] != identity["fingerprint"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name your server"),
        ({"api_key": KEY}, "Unknown option .* 'api_key'. Did you mean 'api_key_env'"),
        ({"api_key_env": KEY}, "must name an environment variable"),
        ({"base_url": "localhost:8000"}, "base_url"),
        ({"concurrency": 0}, "concurrency"),
        ({"extra_body": {"temperature": 1}}, "cannot set temperature"),
    ],
)
def test_bad_options_are_refused_without_echoing_a_key(monkeypatch, options, message):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(UABenchError, match=message) as refusal:
        load("m", **options)
    assert KEY not in str(refusal.value)
