"""An embedding model that is small enough to build in a test. It knows a few subjects, and the words for each."""

import numpy
import onnx
import tokenizers
from onnx import TensorProto, helper, numpy_helper

SUBJECTS = [
    "martial kickboxing karate",
    "database postgres sql",
    "money invoice billing",
    "animal walrus otter",
    "holiday vacation beach",
]


def build(folder, dimensions=64):
    """Words on one subject have one vector, which is at right angles to the others'. Any other word has none."""
    words = {word: subject for subject, listed in enumerate(SUBJECTS) for word in listed.split()}
    vocabulary = {"[UNK]": 0} | {word: number for number, word in enumerate(words, 1)}
    directions, _ = numpy.linalg.qr(numpy.random.default_rng(0).normal(size=(dimensions, dimensions)))
    table = numpy.array([numpy.zeros(dimensions), *(directions[subject] for subject in words.values())], "float32")

    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "tokens"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, ["batch", "tokens", dimensions])],
        [numpy_helper.from_array(table, "table")],
    )
    folder.mkdir()
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), folder / "model.onnx"
    )

    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def settings_for(folder):
    return f'embeddings = "local"\nembeddings_model = "{folder}"\n'
