"""Telling a sentence that is about something from one that could stand in any conversation.

The word lists only make the judgement sharper. In a language that they lack, it goes by length alone.
"""

import re
from enum import IntEnum


class Substance(IntEnum):
    """How much a sentence says."""

    # "Hi", "continue", "Done."
    PLEASANTRY = 0
    # "Can you fix this?"
    VAGUE = 1
    # "postgres"
    FRAGMENT = 2
    FULL = 3


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# In each list: English, German, French, Spanish and Portuguese, Russian, Arabic and Korean.
_GREETINGS = _words(
    """
    hi hello hey hiya yo thanks hallo moin servus danke bonjour salut merci hola olá oi gracias ciao
    привет здравствуйте спасибо مرحبا مرحباً أهلا أهلاً اهلا شكرا شكراً 안녕 안녕하세요
    """
)
_INTERJECTIONS = _GREETINGS | _words(
    """
    ok okay alright so well hmm hm oh ah great perfect excellent awesome nice cool sure certainly absolutely sorry
    also gut super perfekt klar gerne alors parfait bueno vale perfecto ок хорошо отлично حسنا حسناً تمام
    """
)
_PLEASANTRIES = _INTERJECTIONS | _words(
    """
    yes yeah yep y no nope n k go on ahead continue proceed resume carry keep going next again retry stop wait done
    please pls thank thx ty you you're very much lot bye goodbye good morning afternoon evening night there all right
    fine lgtm sounds looks welcome problem cheers got understood finished anyone
    ja nein bitte weiter weitermachen mach vielen dank schön guten morgen tag abend tschüss fertig
    erledigt gern geschehen oui non continuer continuez beaucoup bonsoir
    sí si sim não sigue continúa continua continuar por favor muchas
    buenos buenas días tardes noches obrigado obrigada bom dia listo hecho
    да нет продолжай продолжить дальше пожалуйста большое добрый день готово
    نعم لا تابع استمر أكمل اكمل السلام عليكم وعليكم ورحمة الله وبركاته جزيلا جزيلاً صباح مساء الخير فضلك من تم عفوا عفواً
    네 아니요 계속 계속해 감사합니다 고마워
    """
)
# The words with which one asks for anything at all.
_ASKING_WORDS = _words(
    """
    what what's why help look check fix explain mean means happening wrong doesn't don't isn't error issue question idea
    ideas warum helfen hilfe frage pourquoi aide qué ayuda ayudarme что почему помоги ما لماذا مساعدتي ساعدني سؤال
    """
)
# With those that only join or point to others.
_EMPTY_WORDS = (
    _PLEASANTRIES
    | _ASKING_WORDS
    | _words(
        """
    a an the this that these those it its it's that's here here's i i'm i've me my we us our let's your is are was be
    been do does did doing have has can could would will should to of at in for with from about and or but not now
    just one some any something how where when who which up out off left today really helpful need want get getting
    see take try tell work works worked working quick think following below
    ich du sie mir das dies der die ein eine ist hier wie kannst können mal habe geht es dir
    je tu vous ce ça cela est le la un une peux pouvez comment va esto eso el que cómo estás puedes isso tudo bem
    это как дела هذا هذه هل كيف حالك يمكنك عندي لدي
    """
    )
)
# Chinese, Japanese and Thai have no spaces between words, so their phrases are found as they stand.
_UNSPACED_LETTER = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_UNSPACED_PLEASANTRY = re.compile(
    "[你您]好|早上好|在吗|谢谢你?|謝謝|多谢|不客气|好的|是的|可以|继续|繼續|再见|已?完成了?|[请請吧嗯]"
    "|こんにちは|こんばんは|おはよう|ありがとう|ございま(?:す|した)|よろしく|お願い(?:いた)?します|どういたしまして"
    "|すみません|はい|いいえ|続けて|続きを?|ください|(?:了解|完了|承知)(?:です|しました)?|สวัสดี|ขอบคุณ|ครับ|ค่ะ"
)
_UNSPACED_EMPTY_WORD = re.compile(
    "帮我|看看|一下|这个|这是|为什么|什么|怎么回事|问题"  # Chinese
    "|これ[はを]?|何ですか|直して|見て|教えて"  # Japanese
)
_LETTERS_A_WORD = 2
_PUNCTUATION = "\"'.,:;!?…()[]*_`~-–—¿¡«»“”„،؛؟。，、！？：；（）「」"
_UNSPACED_PUNCTUATION = re.compile("[。，、！？：；]")
# Two words say enough if they are long ones.
_SHORTEST_PAIR = 12
# A longer sentence is about something, whatever its words.
_LONGEST_EMPTY_SENTENCE = 80

_CALL = rf"(?:{'|'.join(sorted(_GREETINGS))})(?: [^\W\d]{{2,12}})?"
_OPENING_WORDS = re.compile(
    rf"(?:(?:{_CALL}|{'|'.join(sorted(_INTERJECTIONS))})(?:[,!.،]+| [-–—])(?: +|$)"
    r"|(?:[你您]好|好的|こんにちは|すみません)[，、！。,!] *)+",
    re.IGNORECASE,
)
_POLITE_OPENING = re.compile(
    r"(?:(?:can|could|would) (?:you|we) |please,? |i(?:'d| would) like you to |i (?:want|need) you to )+", re.IGNORECASE
)
_SMALL_TALK = re.compile(
    r"(?:long time no \w+|how(?:'s|’s| is) (?:it going|life|everything)|what(?:'s|’s| is) (?:up|new)|anything new"
    r"|(?:good|great|nice) (?:to )?(?:see|hear|chat|talk|meet)\w* (?:from |with |to )?you(?: again)?"
    r"|(?:i )?hope (?:you|all)\S*(?: \w+){1,3}"
    r"|(?:talk|speak|see) (?:to )?you(?: \w+)?|take care|(?:good)?bye,? \w+)\W*",
    re.IGNORECASE,
)
# What an agent says around its answer: what is to come, an offer of more, or a farewell.
_FRAME = re.compile(
    r"(?:now,? )?let me |here(?:'s| is| are) (?:(?:a|an|the|my) )?(?:\w+ )?(?:summary|overview|breakdown|recap|what)\b"
    r"|(?:you're|you are) (?:\w+ )?(?:welcome|right)\W*$|(?:i'm )?(?:glad|happy) (?:to|i|it|that) |(?:i )?hope th"
    r"|(?:just |please )?(?:let me know|feel free)|if you (?:need|have) any|(?:is there )?anything else|good luck"
    r"|(?:how|what) (?:else )?(?:can|may) i |what would you like|have a (?:good|great|nice)|happy \w+ing\W*$"
    r"|(?:good|great|excellent) (?:question|catch|point|idea)\W*$"
    r"|i apologi[sz]e|(?:my )?apologies|sorry (?:for|about) "
    r"|wie kann ich|sag (?:mir |einfach )?bescheid|ich hoffe|n'hésite|comment puis-je|¿?en qué puedo|espero que"
    r"|чем (?:я )?могу|كيف يمكنني|أتمنى"
    r"|有什么(?:我)?可以|如果?还?有(?:其他|任何)|希望(?:这|对)|何かお手伝い|他に(?:も|何か)",
    re.IGNORECASE,
)
_FAREWELL = re.compile(
    r"you(?:'re|’re| are) (?:\w+ )?welcome|no problem[,.!]|my pleasure|any ?time[,.!]"
    r"|(?:i'm )?(?:so )?glad (?:i|it|to) "
    r"|gern geschehen|de rien|de nada|не за что|على الرحب|عفو|不客气|不用谢|どういたしまして",
    re.IGNORECASE,
)
# A longer answer has more to say than its first words.
_LONGEST_FAREWELL = 300
_THANKS = re.compile(r"\bthanks?\b", re.IGNORECASE)
_PERSONAL_WORDS = _ASKING_WORDS - {"error", "check"} | _words("i i'm i've me my we our please can how ich bitte je")
# The words of a report that the work went well, which does not say what the work was.
_ROUTINE_WORDS = _EMPTY_WORDS | _words(
    """
    test tests check checks lint linter linting build builds ci everything pass passes passed passing clean green
    succeeds successfully complete completed fixed still both change changes made implementation helped solved
    summary overview context background plan result results finding findings key details description instructions
    """
)


def _words_in(sentence: str) -> list[str]:
    words = (word.strip(_PUNCTUATION) for word in sentence.casefold().replace("’", "'").split())
    return [word for word in words if word.isalnum() or any(map(str.isalnum, word))]


def substance_of(sentence: str) -> Substance:
    if len(sentence) > _LONGEST_EMPTY_SENTENCE:
        return Substance.FULL
    if is_unspaced(sentence):
        return _substance_without_spaces(sentence)
    words = _words_in(sentence)
    if _PLEASANTRIES.issuperset(words) or _SMALL_TALK.fullmatch(sentence):
        return Substance.PLEASANTRY
    if _EMPTY_WORDS.issuperset(words):
        is_request = not _ASKING_WORDS.isdisjoint(words)
        return Substance.VAGUE if is_request else Substance.PLEASANTRY
    is_full = len(words) > 2 or (len(words) == 2 and len(sentence) >= _SHORTEST_PAIR)
    return Substance.FULL if is_full else Substance.FRAGMENT


def _substance_without_spaces(sentence: str) -> Substance:
    rest = _UNSPACED_PLEASANTRY.sub(" ", _UNSPACED_PUNCTUATION.sub(" ", sentence))
    if _PLEASANTRIES.issuperset(_words_in(rest)):
        return Substance.PLEASANTRY
    letters = "".join(_words_in(_UNSPACED_EMPTY_WORD.sub(" ", rest)))
    if not letters:
        return Substance.VAGUE
    return Substance.FULL if len(letters) >= 2 * _LETTERS_A_WORD else Substance.FRAGMENT


def is_common_word(word: str) -> bool:
    return word.casefold().strip(_PUNCTUATION) in _EMPTY_WORDS


def is_personal(line: str) -> bool:
    """Whether the line has a word that people use, and programs seldom print."""
    return not _PERSONAL_WORDS.isdisjoint(_words_in(line))


def is_thanks(prompt: str) -> bool:
    """Whether a whole prompt is such as "Thanks, that fixed it"."""
    if len(prompt) > _LONGEST_EMPTY_SENTENCE or not _THANKS.search(prompt):
        return False
    return is_routine(prompt) and _ASKING_WORDS.isdisjoint(_words_in(prompt))


def is_farewell(answer: str) -> bool:
    """Whether a whole answer only replies to thanks."""
    return len(answer) <= _LONGEST_FAREWELL and _FAREWELL.match(answer) is not None


def is_unspaced(text: str) -> bool:
    """Whether the text has letters of a script that puts no spaces between words."""
    return not text.isascii() and _UNSPACED_LETTER.search(text) is not None


def is_frame(sentence: str) -> bool:
    """Whether an agent's sentence only leads up to its answer, or takes leave."""
    return _FRAME.match(sentence.replace("’", "'")) is not None


def is_routine(sentence: str) -> bool:
    """Whether the sentence is such as "All tests pass.", or a heading such as "Summary of changes"."""
    return len(sentence) <= _LONGEST_EMPTY_SENTENCE and _ROUTINE_WORDS.issuperset(_words_in(sentence))


def without_greeting(sentence: str) -> str:
    """The sentence without an opening such as "Hi Sam," or "OK,"."""
    opening = _OPENING_WORDS.match(sentence)
    return sentence[opening.end() :] if opening else sentence


def without_politeness(request: str) -> str:
    """The request without an opening such as "Could you please"."""
    opening = _POLITE_OPENING.match(request)
    return request[opening.end() :] if opening else request
