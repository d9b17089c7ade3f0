"""Finding a model's files, in a folder or on the Hugging Face Hub. It runs in a worker process."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...protocol.errors import Unavailable

_TOKENIZER_FILE = "tokenizer.json"
# The first of these that a model has is used.
_GRAPH_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class Model(NamedTuple):
    """The files of a sentence embedding model."""

    tokenizer: Path
    graph: Path
    # Of both files. Vectors can be compared only if it is the same for them.
    digest: str


def find_model(source: str) -> Model:
    """`source` is a folder, or a name on the Hub with any `@revision`. A model is downloaded only once."""
    if source.startswith(("/", "~")):
        folder = Path(source).expanduser()
        model = _model_of(lambda name: folder / name if (folder / name).is_file() else None)
    else:
        model = _from_hub(source)
    if model is None:
        raise Unavailable(f"{source} lacks {_TOKENIZER_FILE} or model.onnx; check the setting embeddings_model")
    return model


def _from_hub(source: str) -> Model | None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # pyright: ignore[reportUnknownVariableType]
    from huggingface_hub.errors import RemoteEntryNotFoundError

    repository, _, revision = source.partition("@")

    def cached(name: str) -> Path | None:
        path = try_to_load_from_cache(repository, name, revision=revision or None)
        return Path(path) if isinstance(path, str) else None

    def downloaded(name: str) -> Path | None:
        try:
            return Path(hf_hub_download(repository, name, revision=revision or None))
        except RemoteEntryNotFoundError:
            return None

    try:
        return _model_of(cached) or _model_of(downloaded)
    # The library raises its own errors, its HTTP client's and the system's.
    except Exception as error:
        raise Unavailable(
            f"{repository} cannot be downloaded ({first_line(error)}); check the network, or set embeddings_model to a"
            " folder that has the model"
        ) from None


def _model_of(path_of: Callable[[str], Path | None]) -> Model | None:
    """`path_of` gives None for a file that the model does not have."""
    tokenizer = path_of(_TOKENIZER_FILE)
    graph = tokenizer and next(filter(None, map(path_of, _GRAPH_FILES)), None)
    if not (tokenizer and graph):
        return None
    digest = hashlib.sha256()
    for path in (tokenizer, graph):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return Model(tokenizer, graph, digest.hexdigest())


def first_line(error: Exception) -> str:
    """As much of a library's error as suits a problem in `sessions status`."""
    return (str(error).strip().partition("\n")[0] or type(error).__name__)[:200]
