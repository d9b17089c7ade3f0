from hypothesis import given
from hypothesis import strategies as st

from sessiond.state.sessions.headlines import choice, deferral
from sessiond.state.sessions.headlines.choice import Headlines
from sessiond.state.sessions.headlines.deferral import DeferredHeadlines
from support.talk import assistant, calling, result, user

MESSAGES = [
    user("Why is billing slow?"),
    user("Now rename the table to invoices."),
    user("yes, go on"),
    user("thanks"),
    user("[Request interrupted by user]", origin="injected"),
    user("A note from a program.", origin="injected"),
    user("Explain this trace. " + "x " * 20_000),
    assistant("The nightly job scans every table."),
    assistant("Answered: the label is part of this sentence."),
    assistant("Tuesday."),
    assistant("Done."),
    assistant("Half an ans", stopReason="aborted"),
    calling("c"),
    result("c", "The tests pass."),
    {"role": "system", "content": "Be brief."},
]


@given(st.lists(st.tuples(st.sampled_from(MESSAGES), st.booleans()), max_size=12))
def test_waiting_changes_nothing_however_often_they_are_read(steps):
    deferred, current, earlier = DeferredHeadlines(), Headlines(), None
    for seq, (message, is_read) in enumerate(steps, 1):
        before, current = current, current.after(message | {"seq": seq})
        earlier = None if current == before else before
        deferred = deferred.after(message | {"seq": seq})
        if is_read:
            deferred = deferred.applied()
    assert deferred.applied() == DeferredHeadlines(current, earlier)


def test_few_of_many_prompts_are_quoted_and_few_are_held(monkeypatch):
    quoted = []
    quote_prompt = choice.quote_prompt
    monkeypatch.setattr(choice, "quote_prompt", lambda prompt: quoted.append(prompt) or quote_prompt(prompt))
    deferred = DeferredHeadlines()
    for seq in range(1000):
        deferred = deferred.after(user(f"Why is job {seq} slow?", seq=seq))
        assert len(deferred.waiting) <= deferral._MOST_WAITING
    assert deferred.applied().current.summary == "Unanswered: Why is job 999 slow?"
    assert len(quoted) < 20
