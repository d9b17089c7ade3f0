import itertools
import json
import random
import re
import sys

import pytest
import tiktoken

from sessiond.protocol.errors import TooLarge
from sessiond.state.tokens.counter import ESTIMATE, ROUGH
from support.generated_texts import GENERATORS, generate
from support.images import image_block, png
from support.media import pdf, wav
from support.talk import assert_paired, assistant, calling, chat, contents, result, system, text_of, user
from support.texts import TEXTS

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}


@pytest.fixture(autouse=True)
def only_on_command(app):
    app.configure('compact_mode = "never"')


def assert_valid_for_openai(context):
    assert_paired(context["messages"])
    for message in context["messages"]:
        assert set(message) <= {"role", "content", "name", "tool_calls", "tool_call_id"}
        assert message["role"] == "tool" or message["content"] or message["tool_calls"]
        assert isinstance(message["content"], str | None) or message["role"] == "user"
        assert re.fullmatch(r"[\w-]{1,64}", message.get("name", "a"), re.ASCII)
        for call in message.get("tool_calls", ()):
            assert (call["type"], type(call["function"]["arguments"]), len(call["id"]) <= 40) == ("function", str, True)


def assert_valid_for_anthropic(context):
    turns, awaited, used = context["messages"], [], []
    assert [turn["role"] for turn in turns] == (["user", "assistant"] * len(turns))[: len(turns)]
    for turn in turns:
        blocks = turn["content"]
        assert blocks
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        assert [block.get("tool_use_id") for block in blocks[: len(awaited)]] == awaited
        assert sum(block["type"] == "tool_result" for block in blocks) == len(awaited)
        assert all(isinstance(block["input"], dict) for block in blocks if block["type"] == "tool_use")
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        used += awaited
    assert not awaited
    assert len(set(used)) == len(used)
    assert all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in used)


def random_conversation(chance):
    def text():
        return " ".join(chance.choices(list(TEXTS.values()), k=chance.choice([0, 1, 1, 2, 5, 40])))

    messages = [system()] * chance.randrange(2)
    for _ in range(chance.randrange(1, 40)):
        ids = chance.sample(["a", "b", "c|1", "d" * 60, "e"], chance.randrange(1, 5))
        results = [result(one, text()) for one in chance.sample(ids, len(ids)) if chance.random() < 0.9]
        parts = [{"type": "reasoning", "text": text(), "signature": "s"}, {"type": "text", "text": text()}]
        messages += chance.choice([
            [user(text(), name="Ann Lee")],
            [user([{"type": "text", "text": text()}, IMAGE])],
            [assistant(text())],
            [assistant(parts)],
            [calling(*ids, body=text()), *results],
            [calling(*ids), user("wait"), *results],
            [*map(calling, ids), *results],
            results,
            [user("keep this", pinned=True)],
        ])  # fmt: skip
    return messages or [user()]


@pytest.mark.one_backend
@pytest.mark.parametrize("seed", range(6))
def test_it_fits_pairs_and_leaves_the_log_unchanged(app, seed):
    chance = random.Random(seed)
    for _ in range(3):
        session = app.append("k", *random_conversation(chance))["id"]
        if chance.random() < 0.6:
            app.call("session.compact", session="k", context_window=chance.choice([500, 5000, 50_000]))
        log = app.logs.read(session)
        fixed = [message for message in app.read("k") if message.get("pinned")]
        for shape in ("sessiond", "openai", "anthropic") * 3:
            budget, query = int(10 ** chance.uniform(2.4, 4.8)), chance.choice([None, "invoices 数据库"])
            context = app.call("context.build", session="k", budget=budget, format=shape, query=query)
            assert context["tokens"] <= budget
            if shape == "sessiond":
                assert ESTIMATE.messages(context["messages"]) == context["tokens"]
                assert_paired(context["messages"])
                assert [message for message in context["messages"] if message.get("pinned")] == fixed
            else:
                (assert_valid_for_openai if shape == "openai" else assert_valid_for_anthropic)(context)
        assert app.logs.read(session) == log


@pytest.mark.one_backend
@pytest.mark.parametrize("kind", TEXTS)
def test_by_a_real_tokenizer_it_is_within_the_budget_and_not_far_under(app, o200k, kind):
    app.append("k", *(say(f"{n}. " + " ".join([TEXTS[kind]] * 3)) for n in range(150) for say in (user, assistant)))
    for compacted in (False, True):
        if compacted:
            app.call("session.compact", session="k", keep_messages=2, summary_tokens=200)
        for budget in (1000, 4000):
            assert 0.45 * budget <= sum(o200k(text) + 3 for text in contents(app.context("k", budget=budget))) <= budget


@pytest.mark.one_backend
def test_by_a_real_tokenizer_what_tools_print_is_within_the_budget(app, o200k):
    for kind in GENERATORS:
        for seed in range(2):
            key = f"{kind}-{seed}"
            text = generate(kind, seed, 6000)
            app.append(key, *[user(text[:600]), calling("c"), result("c", text)] * 4)
            assert sum(o200k(text) + 3 for text in contents(app.context(key, budget=2000))) <= 2000, key


def test_exact_counts(app, monkeypatch):
    one_token_a_byte = tiktoken.Encoding(
        "bytes",
        pat_str=r"\S+|\s+",
        mergeable_ranks={bytes([byte]): byte for byte in range(256)},
        special_tokens={"<|endoftext|>": 256},
    )
    monkeypatch.setattr(tiktoken, "get_encoding", {"o200k_base": one_token_a_byte}.get)
    app.configure('compact_mode = "never"\ntokenizer = "o200k_base"')
    app.append("k", *chat(200), user("<|endoftext|>"))
    context = app.call("context.build", session="k", budget=8000)
    assert 6800 < context["tokens"] == sum(len(text.encode()) + 4 for text in contents(context["messages"])) <= 8000


def test_a_tokenizer_that_cannot_be_loaded_is_reported_and_the_estimate_used(app, monkeypatch):
    monkeypatch.setitem(sys.modules, "tiktoken", None)
    app.configure('tokenizer = "cl100k_base"')
    app.append("k", user())
    assert len(app.context("k")) == 1
    assert "extra `tiktoken`" in app.call("daemon.status")["problems"][0]


def test_reported_usage_shrinks_the_context(app):
    talk = chat(100)
    app.append("plain", *talk)
    app.append(
        "dense", *(one | {"usage": {"input_tokens": 2 * ESTIMATE.messages(talk[:n])}} for n, one in enumerate(talk))
    )
    plain, dense = (ESTIMATE.messages(app.context(key, budget=3000)) for key in ("plain", "dense"))
    assert dense <= 1500 < plain


def test_a_calibrated_context_fits_where_the_rough_count_is_above_the_estimate(app):
    talk = [say("something, everything. " * 30) for say in (user, assistant) * 60]
    assert ROUGH.messages(talk) > 1.2 * ESTIMATE.messages(talk)
    app.append("k", *(one | {"usage": {"input_tokens": 2 * ESTIMATE.messages(talk[:n])}} for n, one in enumerate(talk)))
    assert 2 * ESTIMATE.messages(app.context("k", budget=6000)) <= 6000


def test_a_calibrated_context_uses_its_budget_in_another_language(app):
    talk = [say(f"{TEXTS['finnish']} " * 3) for say in (user, assistant) * 60]
    app.append("k", *(one | {"usage": {"input_tokens": ESTIMATE.messages(talk[:n])}} for n, one in enumerate(talk)))
    assert 4000 < ESTIMATE.messages(app.context("k", budget=6000)) <= 6000


def test_parallel_calls_cut_at_every_point(app):
    talk = [user(), calling("a", "b", "c"), result("b"), result("a"), result("c"), assistant()]
    for start, end in itertools.combinations(range(len(talk) + 1), 2):
        key = f"{start}-{end}"
        app.append(key, *chat(3), *talk[start:end])
        for keep in range(end - start + 1):
            app.call("session.compact", session=key, keep_messages=keep)
            assert_paired(app.context(key))
        assert text_of(app.context(key)).count("job.py") == text_of(talk[start:end]).count("job.py")


def test_a_rule_a_system_and_a_pinned_message_outlast_ten_compactions(app):
    app.append(
        "k",
        system(),
        user("The deploy key is in the vault.", pinned=True),
        *chat(2),
        user("Oh, and never push to main."),
    )
    fixed = app.read("k")[:2]
    for n in range(10):
        app.append("k", *chat(40, 40 * n))
        assert app.call("session.compact", session="k", context_window=3000)["compacted"]
    for budget in (None, 500):
        context = app.context("k", budget=budget)
        assert context[:2] == fixed
        assert "never push to main" in context[2]["content"]


def test_finished_work_does_not_come_back_as_the_task(app):
    app.append("k", user("Write the CSV exporter for invoices"), assistant("The exporter is written and tested."))
    app.append("k", user("Now translate the login page into Dutch"))
    for n in range(2):
        app.append("k", *(message for _ in range(5) for message in (calling(str(n)), result(str(n)))))
        summary = app.call("session.compact", session="k", keep_messages=2)["summary"]
    assert "## The latest request\n- [5] User: Now translate the login page into Dutch\n" in summary
    assert summary.endswith("Next: finish the work on [5], which is under way.")
    first = app.context("k")[0]
    assert (first["origin"], "not a request" in first["content"]) == ("injected", True)


def test_oversized_and_old_tool_output_is_cut_to_its_ends(app):
    output = "FIRST\n" + "a line of the build's output\n" * 150 + "LAST"
    app.append("k", user(), *(message for n in range(30) for message in (calling(str(n)), result(str(n), output))))
    results = [message for message in app.context("k", budget=12_000) if message["role"] == "tool"]
    assert results[-1]["content"] == output
    old = results[1]
    assert re.fullmatch(rf"(?s)FIRST.*cut; the whole is at seq {old['seq']}.*LAST", old["content"])
    assert app.read("k", around=old["seq"], limit=0)[0]["content"] == output


@pytest.mark.parametrize("budget", [None, 5000, 1500])
def test_the_front_stays_the_same_between_compactions(app, budget):
    app.append("k", system(), *chat(300), calling("c"))
    app.call("session.compact", session="k", keep_messages=10, summary_tokens=600)
    before = json.dumps(app.context("k", budget=budget)[:-2])[:-1]
    app.restart()
    for message in (result("c"), assistant("Done."), system("Be briefer."), user("Thanks"), assistant("Welcome.")):
        app.append("k", message)
        assert json.dumps(app.context("k", budget=budget)).startswith(before)


def test_an_overflowing_front_moves_in_steps(app):
    app.append("k", *chat(300))
    fronts = set()
    for n in range(30):
        app.append("k", *chat(1, 300 + n))
        fronts.add(json.dumps(app.context("k", budget=8000)[:3]))
    assert 2 <= len(fronts) <= 5


def test_one_huge_result_still_fills_the_budget(app):
    app.append("k", user(), calling("c"), result("c", "a line of output\n" * 9000), assistant(), user("Which line?"))
    assert 24_000 < app.call("context.build", session="k", budget=32_000)["tokens"] <= 32_000


def test_the_system_message_that_was_sent_last_comes_last_and_once(app):
    for text in ("read only", "you may write", "read only", "read only"):
        app.append("k", system(text), *chat(2))
    for _ in range(2):
        assert app.call("context.build", session="k", format="anthropic")["system"] == "you may write\n\nread only"
        app.call("session.compact", session="k", keep_messages=2)


def test_the_order_with_a_query(app):
    fact = user("The spare key is under the blue flowerpot.", timestamp="2024-05-01T10:00:00Z", name="Ann")
    app.append("k", system(), *chat(50), fact, *chat(200), user("Where did I leave the spare key?"))
    app.call("session.compact", session="k")
    app.call("session.archive", session="k")
    first, summary, recalled, *recent = app.context("k", budget=3000, query="Where did I leave the spare key?")
    assert (first["role"], summary["content"][:17]) == ("system", "<session_summary>")
    assert "2024-05-01\n[104] Ann: The spare key is under the blue flowerpot.\n" in recalled["content"]
    assert recent[-1]["content"] == "Where did I leave the spare key?"
    assert app.context("k", budget=3000, query="zebra") == app.context("k", budget=3000)


def test_anchors_that_do_not_fit_are_an_error(app):
    app.append("k", system("Be careful. " * 200), user())
    with pytest.raises(TooLarge, match="system and pinned"):
        app.context("k", budget=100)


@pytest.mark.one_backend
@pytest.mark.parametrize("shape", ["sessiond", "openai", "anthropic"])
def test_a_context_has_the_question_or_is_an_error(app, shape):
    prompt = system("Be careful. " * 100)
    question = user("Which of the invoices from last March were never paid, and why? " * 4)
    histories = {
        "asked": [prompt, *chat(3), question],
        "instructed": [*chat(3), question, prompt],
        "at-work": [prompt, *chat(3), question, calling("a"), result("a"), calling("b"), result("b")],
    }
    for key, messages in histories.items():
        app.append(key, *messages)
        errors = 0
        budgets = range(ESTIMATE.message(prompt), ESTIMATE.message(prompt) + 400, 7)
        for budget in budgets:
            try:
                assert "Which of" in json.dumps(app.context(key, budget=budget, format=shape)), (key, budget)
            except TooLarge:
                errors += 1
        assert 0 < errors < len(budgets) / 2


def test_a_question_that_is_kept_apart_from_the_latest_steps_is_followed_by_a_mark(app):
    steps = [message for name in "abcdefghijklmnop" for message in (calling(name), result(name))]
    app.append("k", user("Which invoices were never paid?"), *steps)
    question, mark, *recent = app.context("k", budget=150)
    assert question["content"] == "Which invoices were never paid?"
    assert mark == {"role": "user", "content": "[Steps left out]", "origin": "injected"}
    assert recent[0]["seq"] > question["seq"] + 1


def test_a_prompt_with_the_date_in_it_is_given_once_and_brings_no_compaction(app):
    app.configure("context_window = 8000")
    rules = "You answer questions about the invoices of a small shop, and never guess at an amount. " * 20
    app.append("k", system(f"Today is 2026-01-01. {rules}"), *chat(1), system("Answer in Dutch from here on."))
    for day in range(2, 30):
        prompt = f"Today is 2026-01-{day:02}. {rules}"
        app.append("k", system(prompt), user(f"Question {day}"))
        context = app.context("k", budget=8000, format="openai", query="invoices")
        assert context[0] == system(prompt)
        assert contents(one for one in context if one["role"] == "system") == [prompt, "Answer in Dutch from here on."]
        app.append("k", assistant(f"Answer {day}"))
    app.restart()
    described = app.call("session.describe", session="k")["context"]
    assert (described["kept_from"], described["tokens"]) == (None, ROUGH.messages(app.context("k")))


def test_a_pinned_version_of_a_prompt_is_not_replaced(app):
    app.append("k", system("Today is 2026-01-01."), user())
    app.call("session.pin", session="k", seq=app.read("k")[0]["seq"])
    app.append("k", system("Today is 2026-01-02."), user())
    assert [one["role"] for one in app.context("k")] == ["system", "user", "system", "user"]


@pytest.mark.one_backend
def test_a_page_and_a_sound_are_kept(app):
    document = {
        "type": "document",
        "source": {"type": "base64", "media_type": "application/pdf", "data": pdf(1, 200_000)},
    }
    sound = {"type": "input_audio", "input_audio": {"data": wav(10), "format": "wav"}}
    for shape, part in (("anthropic", document), ("openai", sound)):
        app.append(shape, user([part, {"type": "text", "text": "What is this?"}]), assistant(), user())
        assert app.context(shape, budget=30_000, format=shape)[0]["content"][0] == part


def test_provider_messages_come_back_as_they_went_in(app):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"x":1}'}}
    openai = [system(), user(), assistant(None, tool_calls=[call]), result("c1"), assistant()]
    app.append("o", *openai)
    assert app.context("o", format="openai") == openai
    anthropic = [
        user([image_block(png())]),
        assistant(
            [
                {"type": "thinking", "thinking": "hm", "signature": "s"},
                {"type": "tool_use", "id": "t", "name": "f", "input": {}},
            ]
        ),
        user(
            [{"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": "no"}], "is_error": True}]
        ),
    ]
    app.append("a", system(), *anthropic)
    context = app.call("context.build", session="a", format="anthropic")
    assert (context["system"], context["messages"]) == ("You are terse.", anthropic)


@pytest.mark.one_backend
def test_compaction_events_keep_the_log_linear_and_the_summary_needs_no_cache(app):
    for n in range(40):
        session = app.append("k", *chat(25, 25 * n))["id"]
        summary = app.call("session.compact", session="k", summary_characters=1000)["summary"]
    sizes = [len(json.dumps(line)) for line in app.lines(session) if line.get("type") == "compaction"]
    assert (len(sizes), max(sizes) < 1500) == (39, True)
    saved = list((app.home / "cache/notes").rglob("*.json"))
    assert 0 < len(saved) <= 4
    for path in saved:
        path.write_text("{garbled")
    app.call("session.compact", session="k", summary_characters=999)
    assert app.call("session.compact", session="k", summary_characters=1000)["summary"] == summary


@pytest.mark.one_backend
@pytest.mark.parametrize("fields", [{}, {"pinned": True}])
def test_what_messages_carry_beside_their_text_is_bounded(app, monkeypatch, fields):
    monkeypatch.setattr("sessiond.state.context.bulk.CONTEXT_BULK_BYTES", 150_000)
    values = [0] * 1000
    turns = [user("Own field", data=values), user([{"type": "text", "text": "In a part", "data": values}])] * 3
    app.append("k", user("Small", data=[1]), *[turn | fields for turn in turns])
    messages = app.call("context.build", session="k")["messages"]
    assert len(messages) == 7
    assert json.dumps(messages).count(json.dumps(values)) == 2
    assert json.dumps(messages).count("In a part") == 3
    assert messages[0]["data"] == [1]
