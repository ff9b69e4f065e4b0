"""Turns text into vectors: with a local ONNX model, or through an OpenAI-style embeddings endpoint."""

import hashlib
import json
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer, Truncation

from turnout.core.errors import NotConfigured

Vectors = NDArray[np.float32]

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 128
_LONGEST_TOKEN = 16  # characters: more text than this for each token is not worth tokenising
# In order of preference. With the default model, 8-bit weights halve the time and route as well.
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MEND = (
    "Set TURNOUT_ENCODER to a hub model or a folder that has tokenizer.json and onnx/model.onnx, "
    "or set TURNOUT_ENCODER_URL to an embeddings endpoint."
)


class Encoder(Protocol):
    """Costly to make, so keep it. Threads can share one. Every call blocks."""

    name: str
    identity: str
    """Vectors can be compared only if they come from encoders with the same identity."""
    dimensions: int

    def encode(self, texts: Sequence[str], *, max_tokens: int = MAX_TOKENS) -> Vectors:
        """One row of length 1 for each text, of which only the start is read."""


def load_encoder(name: str | None = None, *, url: str | None = None, api_key: str | None = None) -> Encoder:
    """`name` is a hub name or a folder or, with `url`, the name of a model at that endpoint."""
    name = (name or "").strip()
    if url and url.strip():
        from turnout.llm.encoder_endpoint import EndpointEncoder

        if not name:
            raise NotConfigured("Set TURNOUT_ENCODER to the name of a model at TURNOUT_ENCODER_URL.")
        return EndpointEncoder(name, url=url, api_key=api_key)
    name = name or DEFAULT_ENCODER
    folder = Path(name).expanduser()
    if folder.is_dir():
        return LocalEncoder(name, folder)
    if name.startswith(("/", ".", "~")) or folder.exists():
        raise NotConfigured(f"The encoder {name} is not a folder. {_MEND}")
    if "://" in name:
        raise NotConfigured(f"TURNOUT_ENCODER holds an address where a model's name belongs. {_MEND}")
    return LocalEncoder(name, _from_hub(name))


def unit_rows(vectors: NDArray[np.floating]) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)


@cache
def keep_to_one_core() -> None:
    """For the whole process: left alone, BLAS spins on every core and starves the requests."""
    threadpool_limits(1, "blas")


class LocalEncoder:
    def __init__(self, name: str, folder: Path) -> None:
        # The runtime reports to its maker unless this is set before it loads.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        weights = _weights_in(folder)
        if not weights or not (folder / _TOKENIZER).is_file():
            raise NotConfigured(
                f"The encoder {name} has no {_TOKENIZER if weights else _WEIGHTS[1]}. {_MEND}"
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a message is too short to share out, and requests need the cores
        options.log_severity_level = 4
        self.name = name
        try:
            self._tokenizer = Tokenizer.from_file(folder / _TOKENIZER).compile()
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._inputs = [wanted.name for wanted in self._session.get_inputs()]
            outputs = [given.name for given in self._session.get_outputs()]
            self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
            self._pools_first_token = bool(pooling.get("pooling_mode_cls_token"))
            self.dimensions: int = len(self._run("hello", MAX_TOKENS))
        except Exception as error:  # the two libraries' errors share no narrower class
            raise NotConfigured(
                f"The encoder in {folder} cannot be run ({_brief(error)}). "
                f"If its files are damaged, delete them and fetch them again. {_MEND}"
            ) from error
        digest = hashlib.sha256(b"first" if self._pools_first_token else b"mean")
        for file in (weights, folder / _TOKENIZER):
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        self.identity = f"onnx:{digest.hexdigest()[:24]}"

    def encode(self, texts: Sequence[str], *, max_tokens: int = MAX_TOKENS) -> Vectors:
        # One at a time: 8-bit models scale by the batch, so a text's vector would depend on its neighbours.
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        for row, text in enumerate(texts):
            vectors[row] = self._run(text, max_tokens)
        return vectors

    def _run(self, text: str, max_tokens: int) -> Vectors:
        # Text that was cut in the middle of an emoji cannot be tokenised as it is.
        text = text.lstrip()[: max_tokens * _LONGEST_TOKEN].encode(errors="replace").decode()
        tokens = self._tokenizer.encode(text, padding=None, truncation=Truncation(max_tokens))
        ids = np.array([tokens.ids or [0]], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        (output,) = self._session.run([self._output], {name: given[name] for name in self._inputs})
        if output.ndim == 3:
            output = output[:, 0] if self._pools_first_token else output.mean(axis=1)
        return unit_rows(output).ravel()


def _weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def _from_hub(name: str) -> Path:
    """The cache is asked first, so that only the first start needs the network."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        tokenizer = try_to_load_from_cache(name, _TOKENIZER)
        if isinstance(tokenizer, str) and _weights_in(Path(tokenizer).parent):
            return Path(tokenizer).parent
        for weights in _WEIGHTS:
            wanted = [_TOKENIZER, _POOLING, weights, f"{weights}_data"]
            if _weights_in(folder := Path(snapshot_download(name, allow_patterns=wanted))):
                break
        return folder
    except Exception as error:  # the hub's, its HTTP client's and the disk's
        raise NotConfigured(
            f"The encoder {name} is not a folder, and could not be fetched from the Hugging Face hub "
            f"({_brief(error)}). Check the name and the network. {_MEND}"
        ) from error


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
