import pytest

from sessiond.state.compaction.extractive.fact_cues import days_it_holds
from sessiond.state.compaction.extractive.reading.notes import Notes
from support.talk import user


def facts_in(*prompts):
    notes = Notes()
    for seq, prompt in enumerate(prompts, 1):
        notes.take(user(prompt, seq=seq))
    return [fact.said.text for fact in notes.told_facts().by_text.values() if not fact.is_withdrawn]


@pytest.mark.parametrize(
    "text",
    [
        "I’m Sam by the way",
        "i'm diagnosed with ADHD",
        "I am afraid of dogs.",
        "I don't eat pork.",
        "I never drive at night.",
        "btw my wife Anna works nights",
        "My name's Kofi.",
        'Our cat is called "Biscuit".',
        "mia is allergic to nuts",
        "The gate code is 4711.",
        "I have a daughter. Her name is Mia.",
        "We're flying to Rome in June.",
        "Allergic to shellfish.",
        "Just moved to Edinburgh.",
        "Rent for the flat is 900.",
        "I got laid off.",
        "We're getting married!",
        "I took out a mortgage in 2021.",
        "Ich bin Vegetarierin.",
        "Mi hija se llama Mia.",
        "我是素食主义者。",
    ],
)
def test_what_a_person_tells_of_their_life_is_kept_as_it_was_said(text):
    assert facts_in(text) == [text]


@pytest.mark.parametrize(
    "text", ["I am vegetarian, so what can I order there?", "Find me a restaurant, I am vegetarian"]
)
def test_a_fact_is_taken_out_of_a_request(text):
    assert facts_in(text) == ["I am vegetarian"]


@pytest.mark.parametrize(
    "text",
    [
        "Am I a good cook?",
        "I'm really tired.",
        "I'm looking for a gift.",
        "I'm shattered.",
        "My laptop is about to die",
        "Started raining",
        "No worries.",
        "no that's wrong",
        "No milk left, add it to the list",
        "Use the second one.",
        "Use Google Maps for this",
        "Use Celsius or Fahrenheit?",
        "Keep going",
        "Two tickets only",
        "Reply to Sam that I'm late",
        "When I ask Siri it just fails",
        "I have a question.",
        "I like that one.",
        "Sounds like you have had a long day.",
        "Imagine this, I am a millionaire.",
        "Tell Rosa, I am in Paris.",
        'He wrote "I am a doctor".',
        "> I am a doctor.",
        "Proofread this: I am a doctor. My name is Tom.",
    ],
)
def test_moods_requests_make_believe_and_quotations_are_no_facts(text):
    assert facts_in(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "Answer in Spanish.",
        "Be blunt with me",
        "pls no exclamation marks",
        "Use Celsius.",
        "Metric units only.",
        "Keep Sundays free.",
        "Only suggest places with step-free access.",
        "Ask me before deleting anything.",
        "I'd rather you didn't swear.",
        "If I send a link, summarise it in three lines.",
        'When I say "home" I mean my parents\' house.',
    ],
)
def test_a_preference_needs_no_word_such_as_always(text):
    assert facts_in(text) == [text]


def test_a_correction_is_kept_with_what_it_corrects():
    said = ["Use 24-hour time.", "Actually 12-hour time is easier."]
    assert facts_in(*said, "Actually the film was long.") == said


def test_only_a_clear_withdrawal_drops_a_fact():
    told = ["My salary is 31,400.", "My dentist is Dr. Okafor."]
    assert facts_in(*told, "Forget what I said about my salary.", "Never mind the dentist.") == told[1:]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("Don't call me today.", 0),
        ("My exam is on Friday.", 10),
        ("I swim every Friday.", None),
        ("I work on Fridays.", None),
        ("I quit my job today.", None),
    ],
)
def test_how_long_a_sentence_holds(text, days):
    assert days_it_holds(text) == days
