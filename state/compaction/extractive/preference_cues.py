"""The words by which a sentence in a chat is known to say how its speaker wants to be served.

People seldom say "always" to an assistant. To a coding agent, such a sentence is more often about the task in hand, so
these are read only where facts are.
"""

import re

_OPENING = r"(?:(?:oh|ok(?:ay)?|also|and|but|so|btw|actually|just|please|pls|plz|(?:can|could) you),? )*"
# What follows such a word is the matter in hand: "use the second one", "keep it".
_THING_IN_HAND = r"(?:the|an?|it|th(?:is|at|ese|ose|em)|his|her|their|option|number|whichever|whatever|\d+\W*$)\b"
_KINDS = (
    # How to answer.
    r"(?:answer|reply|respond|speak|talk|write)(?: (?:to )?me| back)?(?: only)? in (?!an? |the )\w",
    r"be (?:more |less |a bit more )?(?:brief|concise|blunt|direct|formal|informal|casual|polite|chatty|wordy)\b",
    r"(?:address|refer to) me as\b",
    r"keep (?:it|things) (?:short|brief|simple|casual|formal)\b",
    r"skip the (?:small talk|pleasantries|intros?|preambles?|disclaimers?|caveats|greetings?)\b",
    # What to use, or to leave as it is.
    rf"(?:use|stick (?:to|with)) (?!{_THING_IN_HAND})\w",
    rf"keep (?!{_THING_IN_HAND}|\w+ing\b|(?:up|on|at|me)\b)\w+ \w",
    r"only (?:suggest|recommend|show|send|message|notify|remind|book|offer)\b",
    # With no verb: "No spoilers", "Metric units only".
    r"no (?:more )?(?!(?:problems?|probs|worries|thanks|thank|idea|clue|way|need|rush|hurry|luck|news|wonder|doubt"
    r"|kidding|matter|one|longer|i|it|that|this|the|not|no|sorry|wait|just|you|we|he|she|they|please|answer|reply"
    r"|response|change|pressure|offen[cs]e|biggie|big|good)\b)"
    r"(?!(?:\w+ ){1,2}(?:left|yet|so far|found|came|is|are|was|were|has|have|\w+ed)\b)[^\W\d]{3}",
    rf"(?!{_THING_IN_HAND}|(?:\d+|one|two|three|four) )(?:[\w-]+ ){{1,3}}only(?:,? (?:please|pls))?[.!]*$",
    # What to ask about first.
    r"(?:you (?:should|need to|have to) )?(?:ask|check with|confirm with|warn|tell) me (?:first|before)\b",
    # A wish about the listener's ways.
    r"i(?:'d| would) (?:much )?rather you\b|i (?:really )?(?:like|love|hate|don't like) it when you\b",
    r"i (?:like|want|need) (?:my |your |all )(?:\w+ )?(?:answers|replies|responses|messages|summaries|reminders)\b",
    # What to do each time, and what a word of the speaker's means.
    r"(?:when(?:ever)?|every time|each time|any ?time|if) i (?:ask|say|mention|send|write|type|paste|forward)\b"
    r".*(?:,|\b(?:i mean|means)\b)",
    r"by default\b|as a rule\b",
)
_PREFERENCE = re.compile(rf"{_OPENING}(?:{'|'.join(_KINDS)})", re.IGNORECASE)
_ONLY_THIS_ONCE = re.compile(r"(?i)\b(?:(?:for|in|on|with) (?:it|this|that)|th(?:is|at) (?:one|time)|here)\b")


def states_preference(sentence: str) -> bool:
    """Whether it says how its speaker wants things done from now on, though with no word such as "always"."""
    return bool(_PREFERENCE.match(sentence)) and not _ONLY_THIS_ONCE.search(sentence)
