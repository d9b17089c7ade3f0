import orjson

from sessiond.state.log import events
from sessiond.state.log.spans import Span, SpanBuilder, merge_overlapping, spans_of


def test_consecutive_seqs_make_one_span_in_whatever_order_they_come():
    assert spans_of([5, 2, 1, 2, 7, 8]) == (Span(1, 2), Span(5, 5), Span(7, 8))
    assert spans_of([]) == ()


def test_a_run_goes_on_over_missing_seqs_until_it_is_ended():
    builder = SpanBuilder([Span(1, 2)], in_run=True)
    builder.add(5)
    builder.end_run()
    builder.add(6)
    assert builder.spans == (Span(1, 5), Span(6, 6))


def test_spans_that_overlap_are_merged_and_adjacent_ones_are_not():
    assert merge_overlapping([(9, 9), (1, 6), (2, 3), (6, 8)]) == (Span(1, 8), Span(9, 9))


def test_an_event_with_spans_is_serialized_by_orjson_which_refuses_named_tuples():
    fields = events.fields_of(events.Rewound(spans_of([1, 2, 5]), 3, 40))
    assert orjson.dumps(fields) == b'{"type":"rewind","spans":[[1,2],[5,5]],"messages":3,"tokens":40}'
