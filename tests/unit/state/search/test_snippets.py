import pytest

from sessiond.state.search.snippets import has_prefixes, snippet
from sessiond.state.search.terms import search_terms

FILLER = "lorem ipsum dolor " * 30


def highlighted(text, query, width=60):
    line, highlights = snippet(text, search_terms(query), width)
    return [line[start:end] for start, end in highlights]


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("It runs, and was running", "running", ["runs", "running"]),
        ("Le Café\n\nferme", "cafe ferme", ["Café", "ferme"]),
        ("call checkAutoCompaction first", "compaction", ["Compaction"]),
        ("see dry_run and a dry spell", '"dry run"', ["dry_run"]),
        ("夜里数据库连接断开", "数据库", ["数据库"]),
        ("concatenate", "cat", []),
    ],
)
@pytest.mark.parametrize("padding", ["", FILLER])
def test_the_offsets_point_at_the_matches(text, query, expected, padding):
    assert highlighted(f"{padding}{text} {padding}", query) == expected


def test_it_shows_where_the_most_terms_are_close():
    text = f"invoice invoice invoice {FILLER}the invoice queue {FILLER}"
    assert highlighted(text, "invoice queue") == ["invoice", "queue"]


@pytest.mark.parametrize("width", range(40, 60, 3))
def test_it_is_cut_between_words_and_shows_the_cuts(width):
    line, _ = snippet(f"{FILLER}invoice {FILLER}", search_terms("invoice"), width)
    assert line[0] == line[-1] == "…"
    assert len(line) <= width + 2
    assert set(line.strip("…").split()) == {"lorem", "ipsum", "dolor", "invoice"}


def test_without_terms_it_is_the_start_of_the_text():
    assert snippet(FILLER, [], 20) == ("lorem ipsum dolor…", [])


def test_a_prefix_must_be_in_the_text_and_not_only_share_its_stem():
    terms = search_terms("generat*")
    assert has_prefixes("The Générator", terms)
    assert not has_prefixes("in general", terms)
