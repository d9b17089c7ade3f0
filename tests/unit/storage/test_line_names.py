"""A name is found whether its row is pending, written, or from before a restart."""

import random

from sessiond.storage.log.local.line_names import LineNames
from sessiond.storage.log.local.tables import CatalogTables


def test_it_answers_as_a_dictionary_would(tmp_path):
    chance, cache, expected = random.Random(0), CatalogTables(tmp_path).cache, {}
    names = LineNames(cache)
    for seq in range(1, 5000):
        session = chance.choice(["a", "b", f"s{chance.randrange(400)}"])
        name = "".join(chance.choices("az\0\x1fé\uffff😀", k=chance.randrange(4)))
        assert names.seq_of(session, name) == expected.get((session, name))
        if chance.random() < 0.5:
            names.add(session, name, seq)
            expected[session, name] = seq
        if chance.random() < 0.005:
            names.write_pending()
            names = LineNames(cache)
    cache.close()
