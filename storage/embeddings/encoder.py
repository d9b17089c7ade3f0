"""Running a model on passages. Worker processes import it."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ...protocol.errors import Unavailable
from .model import Model, find_model, first_line
from .vectors import Embedding, embedding_of

_MOST_TOKENS = 256


class _Encoder:
    """A model that is loaded."""

    def __init__(self, model: Model) -> None:
        # ONNX Runtime would otherwise report to its makers. It reads this as it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import tokenizers

        runtime: Any = onnxruntime
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = runtime.InferenceSession(str(model.graph), options, providers=["CPUExecutionProvider"])
        self._input_names = [each.name for each in self._session.get_inputs()]
        self._tokenizer = tokenizers.Tokenizer.from_file(model.tokenizer).compile()
        self._truncation = tokenizers.Truncation(max_length=_MOST_TOKENS)

    def vector_of(self, passage: str) -> Any:
        """A quantized model scales a batch as one, so a passage goes alone: then its vector depends on no other."""
        import numpy

        without_surrogates = passage.encode(errors="replace").decode()
        tokens = self._tokenizer.encode(without_surrogates, padding=None, truncation=self._truncation)
        known = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        inputs = {name: numpy.array([known[name]], dtype=numpy.int64) for name in self._input_names}
        (output,) = self._session.run(None, inputs)[0]
        has_one_for_each_token = output.ndim == 2
        return output.mean(axis=0) if has_one_for_each_token else output


@lru_cache(1)
def _encoder(model: Model) -> _Encoder:
    return _Encoder(model)


def embed(model: Model, texts: Sequence[Sequence[str]]) -> list[Embedding]:
    """Each text is given as its passages."""
    try:
        encoder = _encoder(model)
        return [embedding_of([encoder.vector_of(passage) for passage in passages]) for passages in texts]
    # The libraries' errors have no narrower class in common.
    except Exception as error:
        reason = first_line(error)
        raise Unavailable(f"{model.graph} cannot be run ({reason}); check the setting embeddings_model") from None


def load_model(source: str) -> Model:
    """Find a model, and see that it runs."""
    model = find_model(source)
    embed(model, [["A trial."]])
    return model
