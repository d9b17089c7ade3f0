from sessiond.state.context.images import EMPTY_FAILURE_NOTE
from support.formats import rendered, text
from support.history import words
from support.images import image_block, png
from support.talk import assistant, calling, result, system, user

MARK = {"type": "ephemeral"}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "tides"}}
PAGE = {"type": "web_search_result", "url": "https://example.com/", "title": "Tides", "encrypted_content": "ZW5j"}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [PAGE]}
CITATION = {
    "type": "web_search_result_location",
    "url": PAGE["url"],
    "title": "Tides",
    "encrypted_index": "aQ==",
    "cited_text": "Twice a day.",
}


def built(*given, **options):
    return rendered("anthropic", *given, **options)["messages"]


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "bash", "input": {"command": "ls"}}


def test_system_messages_stand_beside_the_turns_each_once():
    context = rendered("anthropic", system("A"), system("B"), system("A"), user("Hi"))
    assert context == {"messages": [user([text("Hi")])], "system": "A\n\nB"}


def test_turns_alternate_and_begin_with_the_user_and_notes_stand_in_for_what_is_refused():
    pictures = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png()}"}},
        image_block(png(8, 9000)),
    ]
    assert built(calling("a"), result("a", "", is_error=True), user(pictures)) == [
        user([text("[The conversation goes on.]")]),
        assistant([use("a")]),
        user(
            [
                {"type": "tool_result", "tool_use_id": "a", "content": EMPTY_FAILURE_NOTE, "is_error": True},
                image_block(png()),
                text("[image left out: over 8000 pixels]"),
            ]
        ),
    ]


def test_calls_keep_their_places_when_reasoning_with_no_signature_goes():
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    blocks = [thinking, text("One"), use("a"), text("Two"), use("b")]
    reply = assistant([{"type": "reasoning", "text": "Hm."}, *blocks])
    assert built(user(), reply, result("a"), result("b"))[1] == assistant(blocks)


def test_a_prefill_ends_in_neither_white_space_nor_reasoning():
    reasoning = {"type": "reasoning", "text": "Hm.", "signature": "s"}
    prompt = user([text("Hi")])
    assert built(prompt, assistant([reasoning])) == [prompt]
    assert built(prompt, assistant([text("So \n"), reasoning])) == [prompt, assistant([text("So")])]


def test_a_paused_turn_comes_back_whole_even_in_a_cut_context():
    assert built(user(words(2000)), assistant(), user(), assistant([SEARCH]), budget=400)[-1] == assistant([SEARCH])


def test_a_servers_result_and_its_citations_go_when_their_call_is_cut_off():
    cited = text("Twice a day.", citations=[CITATION])
    given = [user(), assistant([text(words(2000)), SEARCH]), assistant([FOUND, cited]), user()]
    assert built(*given)[1]["content"][1:] == [SEARCH, FOUND, cited]
    assert built(*given, budget=600)[-2]["content"][-2:] == [
        text("[web_search_tool_result left out]"),
        text("Twice a day."),
    ]
    whole_search = assistant([SEARCH, FOUND, cited])
    assert built(user(words(2000)), assistant(), user(), whole_search, user(), budget=600)[-2] == whole_search


def test_a_citation_goes_when_its_document_is_cut_off():
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": words(2000)}}
    location = {"document_index": 0, "document_title": None, "start_char_index": 0, "end_char_index": 4}
    reply = assistant([text("So.", citations=[{"type": "char_location", "cited_text": "word", **location}])])
    assert built(user([document]), reply, user())[1] == reply
    assert built(user([document]), reply, user(), budget=400)[-2] == assistant([text("So.")])


def test_the_system_prompts_cache_mark_and_the_newest_three_stay():
    prompt = [text("Be brief.", cache_control=MARK)]
    turns = [user([text(f"{number}", cache_control=MARK)]) for number in range(4)]
    nested = {"type": "tool_result", "tool_use_id": "a", "content": [text("found", cache_control=MARK)]}
    context = rendered("anthropic", system(prompt), *turns, calling("a"), user([nested]))
    assert context["system"] == prompt
    assert ["cache_control" in block for block in context["messages"][0]["content"]] == [False, False, True, True]
    assert context["messages"][-1] == user([nested])


def test_no_short_cache_mark_precedes_a_long_one():
    later = [text("B", cache_control=MARK | {"ttl": "1h"}), text("C", cache_control=MARK)]
    assert built(user([text("A", cache_control=MARK), *later])) == [user([text("A"), *later])]


def test_white_space_stays_only_between_the_blocks_of_claudes_own_answer():
    answer = [SEARCH, FOUND, text("Twice a day.", citations=[CITATION]), text("\n\n"), text("So.")]
    assert built(user(), assistant([*answer, text(" ")]))[1] == assistant(answer)
    assert built(user([text("Hi"), text(" ")])) == [user([text("Hi")])]


def test_a_callers_own_fields_are_not_sent():
    calls = [{"id": "a", "name": "bash", "arguments": {"command": "ls"}, "caller": "Ann"}]
    reply = assistant([text("So.", citations=["https://example.com/"], mood="calm")], tool_calls=calls)
    assert built(user([image_block(png()) | {"alt": "A dot"}]), reply, result("a", status="ok")) == [
        user([image_block(png())]),
        assistant([text("So."), use("a")]),
        user([{"type": "tool_result", "tool_use_id": "a", "content": "job.py"}]),
    ]
