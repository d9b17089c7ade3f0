from sessiond.state.context.agent_view import AgentView
from sessiond.state.log import events
from support.history import MemoryHistory, compacted, seqs, sized
from support.talk import assistant, calling, result, user


def session_for(agent, history):
    return AgentView().extended(history, agent).session_for(history, agent)


def seen_by(agent, history):
    return seqs(history.seen_as(session_for(agent, history)).forward())


def test_an_agent_sees_its_own_messages_and_those_that_name_no_agent():
    history = MemoryHistory(user(), assistant(agent="ann"), assistant(agent="bob"), user())
    assert seen_by("ann", history) == [1, 2, 4]
    assert seen_by("bob", history) == [1, 3, 4]


def test_a_result_belongs_to_the_agent_that_last_used_its_call_id():
    history = MemoryHistory(calling("a") | {"agent": "bob"}, result("a"), calling("a") | {"agent": "ann"}, result("a"))
    assert seen_by("ann", history) == [3, 4]
    assert seen_by("bob", history) == [1, 2]


def test_extending_step_by_step_gives_the_same_as_all_at_once():
    history = MemoryHistory()
    view = AgentView()
    for item in (calling("a") | {"agent": "bob"}, events.Titled("T"), result("a"), user(), user(agent="bob")):
        history.append(item)
        view = view.extended(history, "ann")
    assert view == AgentView().extended(history, "ann")
    assert view.session_for(history, "ann").abandoned == ((1, 3), (5, 5))


def test_hidden_messages_merge_with_those_taken_back():
    other = user(agent="bob")
    history = MemoryHistory(other, user(), other, user(), user(), events.Rewound(((2, 2), (5, 5)), 3, 30))
    assert session_for("ann", history).abandoned == ((1, 3), (5, 5))


def test_a_view_has_neither_the_others_tokens_nor_the_compaction():
    history = MemoryHistory(sized("user", 100), sized("assistant", 30, agent="bob"), compacted(2, 2))
    view = session_for("ann", history)
    assert (view.total_tokens, view.compaction) == (100, None)
    assert history.session.total_tokens == 130
    assert session_for("bob", history) is history.session


def test_a_view_has_only_the_delegations_by_or_to_its_agent():
    history = MemoryHistory(
        user(agent="bob"),
        events.Delegated("d1", "ann", "bob", "Test"),
        events.Delegated("d2", "bob", "cy", "Build"),
        events.Delegated("d3", "cy", "ann", "Review"),
    )
    assert [item.id for item in session_for("ann", history).open_items] == ["d1", "d3"]
