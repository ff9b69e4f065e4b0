import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from cli.standins.server import Reply, StandIn
from turnout.core.errors import Invalid, NotConfigured, Refused, Unavailable
from turnout.llm.encoder import DEFAULT_ENCODER, load_encoder


@pytest.fixture(scope="module")
def encoder():
    return load_encoder()


@pytest.fixture
def folder(encoder, tmp_path):
    cached = Path(try_to_load_from_cache(DEFAULT_ENCODER, "tokenizer.json")).parent
    (tmp_path / "tokenizer.json").symlink_to(cached / "tokenizer.json")
    (tmp_path / "model.onnx").symlink_to(cached / "onnx" / "model_quantized.onnx")
    return tmp_path


@pytest.fixture
def server():
    def embed(request):
        data = [{"index": row, "embedding": [len(text), 1]} for row, text in enumerate(request.json["input"])]
        return Reply(json={"data": data[::-1]})

    with StandIn() as standin:
        standin.route("POST", "/v1/embeddings", embed)
        yield standin


def load_in_child(server, name):
    """The hub's address is read on import, so it takes a new process to point it at the stand-in."""
    code = f"from turnout.llm.encoder import load_encoder; print(load_encoder({name!r}).identity)"
    environment = os.environ | {"HF_ENDPOINT": server.url}
    return subprocess.run([sys.executable, "-I", "-c", code], env=environment, capture_output=True, text=True)


def test_paraphrases_are_closer_than_other_texts(encoder):
    lost, missing, rain = encoder.encode(["I lost my card", "my visa has gone missing", "will it rain today"])
    assert lost @ missing > lost @ rain + 0.2


def test_a_batch_gives_what_single_calls_give(encoder):
    texts = ["one two three", "", "a", "half an emoji \ud83d", "four five six", "\0", "日本語"]
    vectors = encoder.encode(texts)
    assert np.allclose(vectors, [encoder.encode([text])[0] for text in texts], atol=1e-5)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert encoder.encode([]).shape == (0, encoder.dimensions)


def test_only_the_start_of_a_long_text_is_read(encoder):
    texts = ["word " * 150 + "cat " * 1_000_000, "word " * 150 + "dog " * 100]
    assert np.allclose(*encoder.encode(texts), atol=1e-5)
    assert not np.allclose(*encoder.encode(texts, max_tokens=256), atol=1e-3)


def test_identity_follows_what_shapes_the_vectors(encoder, folder):
    assert load_encoder(str(folder)).identity == encoder.identity
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    other = load_encoder(str(folder))
    assert other.identity != encoder.identity
    assert not np.allclose(other.encode(["hello"]), encoder.encode(["hello"]), atol=1e-3)


def test_a_cached_model_loads_without_the_hub(encoder, server):
    assert load_in_child(server, DEFAULT_ENCODER).stdout.strip() == encoder.identity
    assert not server.exchanges


def test_an_unknown_hub_name_says_what_to_set(server):
    last_line = load_in_child(server, "nobody/nothing").stderr.splitlines()[-1]
    assert "NotConfigured" in last_line
    assert "Set TURNOUT_ENCODER" in last_line
    assert server.exchanges


def test_a_broken_folder_says_what_is_wrong(folder):
    with pytest.raises(NotConfigured, match="is not a folder"):
        load_encoder(str(folder / "absent"))
    (folder / "model.onnx").unlink()
    with pytest.raises(NotConfigured, match=r"has no onnx/model\.onnx"):
        load_encoder(str(folder))
    (folder / "model.onnx").write_text("cut short")
    with pytest.raises(NotConfigured, match="cannot be run"):
        load_encoder(str(folder))


def test_an_endpoint_gives_unit_vectors_in_order(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-server")
    remote = load_encoder("small", url=f"{server.url}/v1/embeddings")
    vectors = remote.encode(["x" * length for length in (*range(1, 70), 9999)])
    assert np.allclose(vectors[:, 0] / vectors[:, 1], [*range(1, 70), 512])
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert not any("Authorization" in request.headers for request, _ in server.exchanges)
    assert remote.identity != load_encoder("large", url=f"{server.url}/v1").identity


def test_an_endpoint_may_answer_in_base64(server):
    packed = base64.b64encode(np.array([3, 4], "<f4").tobytes()).decode()
    server.route("POST", "/packed/embeddings", lambda _: Reply(json={"data": [{"embedding": packed}]}))
    remote = load_encoder("small", url=f"{server.url}/packed", api_key="sk-secret")
    assert np.allclose(remote.encode(["hello"]), [[0.6, 0.8]])
    assert server.exchanges[-1][0].headers["Authorization"] == "Bearer sk-secret"


@pytest.mark.parametrize(
    ("reply", "kind", "says"),
    [
        (Reply(401, {"error": {"message": "bad key sk-secret"}}), Refused, "TURNOUT_ENCODER_API_KEY"),
        (Reply(404, {"error": {"message": "no model for sk-secret"}}), Refused, "has the model 'small'"),
        (Reply(503, {"error": {"message": "busy"}}), Unavailable, "busy"),
        (Reply(chunks=[b"<html>"]), Unavailable, "not with a vector"),
        (Reply(json={"data": []}), Unavailable, "not with a vector"),
    ],
)
def test_an_endpoint_that_fails_names_the_cause_and_not_the_key(server, reply, kind, says):
    server.refuse("POST", "/v1/embeddings", reply)
    with pytest.raises(kind, match=says) as raised:
        load_encoder("small", url=f"{server.url}/v1", api_key="sk-secret")
    assert "sk-secret" not in str(raised.value)


def test_endpoint_settings_are_checked(server):
    with pytest.raises(Invalid, match="must look like"):
        load_encoder("small", url="no-scheme/v1")
    with pytest.raises(NotConfigured, match="name of a model"):
        load_encoder(url=server.url)
