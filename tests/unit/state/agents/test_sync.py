from sessiond.state.agents.sync import Reading, Reconciler, record_source
from sessiond.state.log import events
from sessiond.state.tokens.counter import ROUGH
from support.history import NOW_TEXT, MemoryHistory, seqs
from support.talk import assistant, contents, user

A, B, C, D = (user(f"Message {name}.", id=name, timestamp=NOW_TEXT) for name in "abcd")
RECORD = {"type": "source_record", "record": {"mode": "plan"}}


def sync(history, *items, abandoned=(), echoes=(), borrowed=(), parents=(), settled=None, has_grown=False):
    """Bring the log into line with a transcript. Returns the reconciler, and the role or type of each new line."""
    reading = Reading(
        {item["id"] for item in items if "role" in item},
        set(echoes),
        set(borrowed),
        None if abandoned is None else set(abandoned),
        len(items) if settled is None else settled,
    )
    reconciler = Reconciler(reading, history.lines(), history.line, has_grown)
    with history.changing() as change:
        list(reconciler.reconcile(change, items, parents))
    return reconciler, [line.get("role") or line["type"] for line in change.lines]


def written(history, *items, **options):
    return sync(history, *items, **options)[1]


def synced(*items, **options):
    history = MemoryHistory()
    sync(history, *items, **options)
    return history


def live_ids(history):
    return [message["id"] for message in history.forward()]


def test_only_what_is_new_is_added():
    history = synced(A, RECORD, B)
    assert written(history, A, RECORD, B) == []
    reconciler, lines = sync(history, A, RECORD, B, RECORD, C)
    assert (reconciler.added, lines) == (["c"], ["source_record", "user"])
    assert live_ids(history) == ["a", "b", "c"]


def test_messages_whose_ids_were_rewritten_are_matched_one_to_one():
    history = synced(A, A | {"id": "again"})
    reconciler, lines = sync(history, A | {"id": "x"}, A | {"id": "y"}, A | {"id": "z"})
    assert (reconciler.added, lines) == (["z"], ["user"])


def test_a_message_that_changed_is_amended_in_its_place():
    history = synced(A, B)
    longer = A | {"content": "Message a. And more."}
    assert written(history, longer, B) == ["amend"]
    assert contents(history.forward()) == ["Message a. And more.", "Message b."]
    assert history.session.total_tokens == ROUGH.messages([longer, B])
    assert written(history, longer, B) == []


def test_an_earlier_stage_of_a_message_does_not_replace_it():
    history = synced(A)
    reconciler, lines = sync(history, A | {"content": "Mess"})
    assert (reconciler.is_stale, lines) == (True, [])


def test_a_rewind_takes_messages_back_in_one_span_across_events():
    history = synced(A, B, RECORD, C)
    assert written(history, A, B, RECORD, C, D, abandoned="bc") == ["user", "rewind"]
    assert events.event_in(history.line(6)) == events.Rewound(((2, 4),), 2, ROUGH.messages([A, D]))
    assert live_ids(history) == ["a", "d"]


def test_messages_are_restored_when_the_agent_goes_back_to_their_branch():
    history = synced(A, B, C, abandoned="b")
    assert written(history, A, B, C, abandoned="c") == ["rewind"]
    assert live_ids(history) == ["a", "b"]
    assert (history.session.message_count, history.session.total_tokens) == (2, ROUGH.messages([A, B]))


def test_a_reading_of_the_tail_alone_rewinds_nothing():
    history = synced(A, B, abandoned="b")
    assert written(history, B, C, abandoned=None) == ["user"]
    assert live_ids(history) == ["a", "c"]


def test_a_stale_copy_neither_amends_nor_restores():
    history = synced(A, B, C, abandoned="b")
    reconciler, lines = sync(history, A | {"content": "Other words."}, B)
    assert (reconciler.is_stale, lines) == (True, [])


def test_a_transcript_that_lacks_messages_counts_if_it_has_grown():
    history = synced(A, B, C, abandoned="b")
    reconciler, lines = sync(history, A, B, has_grown=True)
    assert (reconciler.is_stale, lines) == (False, ["rewind"])
    assert live_ids(history) == ["a", "b", "c"]


def test_a_transcript_that_lacks_messages_counts_if_it_has_a_new_one():
    history = synced(A, B)
    assert written(history, A | {"content": "Other words."}, C) == ["amend", "user"]
    assert live_ids(history) == ["a", "b", "c"]


def test_an_echo_is_skipped_or_taken_back_if_it_was_stored():
    assert live_ids(synced(A, B, echoes="b")) == ["a"]
    history = synced(A, B)
    assert written(history, A, B, echoes="b") == ["rewind"]
    assert live_ids(history) == ["a"]


def test_a_fork_does_not_count_the_usage_of_its_parents_messages():
    usage = {"input_tokens": 5}
    history = synced(assistant(id="a", usage=usage), assistant(id="b", usage=usage), parents={"a"})
    assert [(line.get("inherited_usage"), line.get("usage")) for line in history.forward()] == [
        (usage, None),
        (None, usage),
    ]


def test_a_forks_own_messages_move_behind_history_that_arrives_late():
    answer = assistant(id="c", timestamp=NOW_TEXT, usage={"input_tokens": 5})
    history = synced(answer)
    usage = history.session.usage
    assert written(history, A, B, answer, borrowed="ab") == ["user", "user", "amend", "assistant", "rewind"]
    assert live_ids(history) == ["a", "b", "c"]
    assert history.session.usage == usage


def test_what_we_wrote_into_the_transcript_does_not_replace_its_original():
    history = MemoryHistory(user("The original."), events.WrittenOut({"a": 0, "b": 1}))
    assert written(history, A, B, C) == ["user"]
    assert contents(history.forward()) == ["The original.", "Message c."]
    assert written(history, A, B, C, abandoned="bc", has_grown=True) == ["rewind"]
    assert (seqs(history.forward()), history.session.total_tokens) == ([], 0)


def test_a_rewind_behind_a_move_names_the_earlier_session_until_it_is_undone():
    history = MemoryHistory(events.WrittenOut({"a": 0, "b": 0}, {"a": ("earlier", 4), "b": ("earlier", 5)}))
    assert written(history, A, B, abandoned="b") == ["rewind_earlier"]
    assert history.session.rewound_earlier == ("earlier", 5)
    assert written(history, A, B) == ["rewind_earlier"]
    assert history.session.rewound_earlier is None


def test_the_next_reading_is_compared_from_before_the_first_unsettled_item():
    history = synced(A, B)
    assert sync(history, A, B, C, settled=2)[0].compare_after == 2
    assert sync(history, A, B, C, settled=1)[0].compare_after == 1
    assert sync(history, A, B, C)[0].compare_after is None


def test_the_agents_title_is_followed_until_the_user_gives_one():
    history = MemoryHistory()

    def described(title):
        with history.changing() as change:
            record_source(change, events.Sourced("pi", "id", title=title), ("mark",))
        return [line["type"] for line in change.lines], history.session.title

    assert described("First") == (["import", "title", "source"], "First")
    assert described("First") == ([], "First")
    assert described("Second") == (["title", "source"], "Second")
    history.append(events.Titled("Mine"))
    assert described("Third") == (["source"], "Mine")
