"""Choosing among the notes what fits, and writing it out."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ...log.messages import Message, all_text, is_prompt, seq_of, text_of
from ...search.words import content_words
from ...sessions.titles import one_line, shorten
from ..summary import Limit
from .cues import is_assent
from .names import name_words, names_in, telling
from .notes import READ_OF_A_MESSAGE, Notes, Said

_RULES = "Standing instructions and decisions"
_GOAL = "Goal"
_PROMPTS = "What the user said before"
_CHANGED, _READ = "Files changed", "Files read"
_COMMANDS, _ERRORS = "Commands", "Errors not seen fixed"
_REPLIES, _LINES, _NAMES = "Latest notes", "Key lines", "Other names"
_ORDER = (_RULES, _GOAL, _PROMPTS, _CHANGED, _READ, _COMMANDS, _ERRORS, _REPLIES, _LINES, _NAMES)

# A text that starts with one of these goes on the line before it.
_RUNS_ON = (", ", " ¦ ")
_PROMPT_WIDTHS = (420, 340, 280, 220, 160)
# A failure that the agent has worked on past for this many messages is taken as dealt with.
_ERROR_LIFE = 60
_CANDIDATE_NAMES = 800
_TOPIC_BOOST = 1.5
_NAMES_SHARE = 0.25
_PROMPTS_SHARE = 0.65


class _Page:
    """Sections that together stay within a limit. Each is filled in order of worth and shown in order of `seq`."""

    def __init__(self, limit: Limit) -> None:
        self.size, self.total = limit.size, limit.amount
        self.left = limit.amount
        self._sections: dict[str, list[tuple[int, str]]] = {}

    def add(self, heading: str, seq: int, text: str, floor: float = 0) -> bool:
        """False if less than `floor` would be left."""
        cost = self.size(text + "\n") if not text.startswith(_RUNS_ON) else self.size(text)
        cost += 0 if heading in self._sections else self.size(f"\n## {heading}\n")
        if self.left - cost < max(0, floor):
            return False
        self.left -= cost
        self._sections.setdefault(heading, []).append((seq, text))
        return True

    def floor(self, share: float) -> float:
        """What is left once a section has taken this share of the whole."""
        return self.left - share * self.total

    def fill(self, heading: str, share: float, lines: Iterable[tuple[int, str]]) -> None:
        floor = self.floor(share)
        for seq, text in lines:
            self.add(heading, seq, text, floor)

    def text(self, *headings: str) -> str:
        def section(heading: str) -> str:
            lines = (text for _, text in sorted(self._sections[heading], key=lambda line: line[0]))
            return f"## {heading}" + "".join(line if line.startswith(_RUNS_ON) else f"\n{line}" for line in lines)

        return "\n\n".join(section(heading) for heading in headings or _ORDER if heading in self._sections)


def _cited(said: Said, width: int = 240, label: str = "") -> tuple[int, str]:
    who = f"{one_line(said.who)}: " if said.who else ""
    return said.seq, f"- {label}[{said.seq}] {who}{shorten(said.text, width)}"


def write(notes: Notes, limit: Limit, following: Sequence[Message] = ()) -> str:
    """`following` are the messages that a model sees after the summary. What they show need not be told."""
    return _within(limit, lambda page: _summary(page, notes, following))


def appendix(notes: Notes, limit: Limit, following: Sequence[Message] = ()) -> str:
    """What a model's summary tends to blur, exactly: standing instructions, files and names."""

    def fill(page: _Page) -> None:
        page.fill(_RULES, 0.6, map(_cited, _rules(notes, 3)))
        _files(page, _CHANGED, 0.4, list(notes.changed))
        _files(page, _READ, 0.1, [path for path in notes.read if path not in notes.changed])
        _names(page, _name_scores(notes, following))

    return _within(limit, fill)


def _within(limit: Limit, fill: Callable[[_Page], None]) -> str:
    amount = limit.amount
    while amount > 0:
        fill(page := _Page(limit._replace(amount=amount)))
        # A count of tokens need not be the sum of its parts' counts.
        if (excess := limit.size(text := page.text()) - limit.amount) <= 0:
            return text
        amount -= excess
    return ""


def _rules(notes: Notes, firmness: int) -> list[Said]:
    """From both ends: the first were laid down for the whole conversation, and the last may overrule them."""
    rules = sorted(rule.said for rule in notes.rules.values() if rule.firmness == firmness)
    return [said for pair in zip(reversed(rules), rules, strict=True) for said in pair][: len(rules)]


def _summary(page: _Page, notes: Notes, following: Sequence[Message]) -> None:
    works = notes.calls > 0
    # First what must not be lost, whatever the size. The sections that can use any room come last.
    page.fill(_RULES, 0.6 if page.total < 1500 else 0.3, map(_cited, _rules(notes, 3)))
    goals = _goal(page, notes, following)
    page.fill(_RULES, 0.1, map(_cited, _rules(notes, 2)))
    _files(page, _CHANGED, 0.25, list(notes.changed))
    errors = [ran for ran in reversed(notes.errors.values()) if notes.position - ran.position < _ERROR_LIFE]
    page.fill(_ERRORS, 0.06, ((ran.seq, f"- [{ran.seq}] {ran.command}: {ran.error}") for ran in errors))
    _prompts(page, notes, [said for said in notes.prompts if said.seq not in goals])
    told = page.text()
    directives = (said for said in _rules(notes, 1) if said.text not in told)
    page.fill(_RULES, 0.06, map(_cited, directives))
    replies = [said for said in reversed(notes.replies) if len(content_words(said.text)) >= 3][:3]
    latest = [_cited(said, 160 if n else 400) for n, said in enumerate(replies)]
    latest[1:1] = [_cited(notes.step, 160)] if notes.step else []
    page.fill(_REPLIES, 0.08 if works else 0.15, latest)
    _files(page, _READ, 0.05, [path for path in notes.read if path not in notes.changed])
    passed = [ran for ran in reversed(notes.commands.values()) if not ran.error]
    page.fill(_COMMANDS, 0.035, ((ran.seq, f"- [{ran.seq}] {ran.command}") for ran in passed[:8]))

    scores = _name_scores(notes, following)
    # A name that the summary has only listed so far is still worth a line that explains it.
    for name in names_in(page.text(_RULES, _GOAL, _PROMPTS, _REPLIES, _ERRORS)):
        scores.pop(name, None)
    _passages(page, notes, scores, floor=min(_NAMES_SHARE * page.total, 0.6 * page.left) if works else 0.6 * page.left)
    _names(page, scores)
    _statements(page, notes)


def _goal(page: _Page, notes: Notes, following: Sequence[Message]) -> list[int]:
    """The latest request, whole if there is room. "Yes" and "go on" are none."""
    later = [Said(seq_of(one), one_line(text_of(one)[:2000])) for one in following if is_prompt(one)]
    later = [said for said in later if not is_assent(said.text)]
    if not (request := later[-1] if later else notes.request or notes.injected_task):
        return []
    label = "Latest request " if following else "Last request in this part "
    # One that follows word for word need only be pointed at.
    floor, width = page.floor(0.4), _PROMPT_WIDTHS[-1] if later else len(request.text)
    while not page.add(_GOAL, *_cited(request, width, label), floor):
        if (width := width * 4 // 5) < 30:
            return []
    return [request.seq]


def _prompts(page: _Page, notes: Notes, prompts: list[Said]) -> None:
    """All of them, cut shorter as far as that helps. Failing that, the first and the latest, and then the best."""
    distinct = {said.text.casefold(): said for said in prompts}
    newest_first = sorted(distinct.values(), reverse=True)
    # In a plain chat, what was answered matters as much as what was asked.
    share = _PROMPTS_SHARE if notes.calls else _PROMPTS_SHARE / 2
    room = min(page.left, share * page.total)

    def fits(width: int) -> bool:
        return sum(page.size(_cited(said, width)[1]) + 1 for said in newest_first) <= room

    width = next(filter(fits, _PROMPT_WIDTHS), _PROMPT_WIDTHS[2])
    rest = newest_first[2:-1] if notes.calls else sorted(newest_first[2:-1], key=lambda said: -notes.rarity(said.text))
    ordered = dict.fromkeys(newest_first[-1:] + newest_first[:2] + rest)
    page.fill(_PROMPTS, share, (_cited(said, width) for said in ordered))


def _files(page: _Page, heading: str, share: float, paths: list[str]) -> None:
    """Latest first, by folder, under the folder that most of them share."""
    floor = page.floor(share)
    by_folder: dict[str, list[str]] = {}
    root = _root(paths)
    for path in reversed(paths):
        folder, slash, name = path.rpartition("/")
        folder += slash
        by_folder.setdefault(f"./{folder[len(root) :]}" if root and folder.startswith(root) else folder, []).append(
            name
        )
    if root and not page.add(heading, 0, f"(./ is {root})", floor):
        return
    for n, (folder, names) in enumerate(by_folder.items(), 1):
        if page.add(heading, n, f"- {folder}{' ' * bool(folder and names[1:])}{names[0]}", floor):
            for name in names[1:]:
                page.add(heading, n, f", {name}", floor)


def _root(paths: list[str]) -> str:
    """The folder whose naming once saves the most."""
    folders = {path.rpartition("/")[0] + "/" for path in paths if path.startswith("/")}
    savings: dict[str, int] = {}
    for folder in sorted(folders):
        for end in (n + 1 for n, character in enumerate(folder) if character == "/"):
            savings[folder[:end]] = savings.get(folder[:end], -end - 10) + end - 2
    best = max(savings, key=savings.__getitem__, default="")
    return best if savings.get(best, 0) > 0 else ""


def _name_scores(notes: Notes, following: Sequence[Message]) -> dict[str, float]:
    """Best first, without those that a model sees anyway. A name made of the latest talk's words counts for more."""
    shown = names_in("\n".join(all_text(message)[:READ_OF_A_MESSAGE] for message in following))
    latest = [*shown, *(said.text for said in notes.prompts[-2:] + notes.replies[-3:])]
    topic = {word for text in latest for word in name_words(text)}
    words = {name: name_words(name) for name in notes.names}
    sharing = Counter(word for each in words.values() for word in each)

    def closeness(name: str) -> float:
        """From 0 to 1. A word that many names have says little."""
        telling = [(math.log(1 + len(words) / sharing[word]), word in topic) for word in words[name]]
        return sum(weight for weight, shared in telling if shared) / (sum(weight for weight, _ in telling) or 1)

    scores = (
        (name, known.score(notes.position) * (1 + _TOPIC_BOOST * closeness(name)))
        for name, known in notes.names.items()
        if name not in shown
    )
    return dict(heapq.nlargest(_CANDIDATE_NAMES, scores, key=lambda scored: scored[1]))


def _greedily(worths: Sequence[Callable[[], float]], take: Callable[[int], None]) -> None:
    """Take each in order of its worth at the time, which taking another can only lower."""
    heap = [(-worth(), n) for n, worth in enumerate(worths)]
    heapq.heapify(heap)
    while heap:
        _, n = heapq.heappop(heap)
        if (worth := worths[n]()) <= 0:
            continue
        if heap and worth < -heap[0][0]:
            heapq.heappush(heap, (-worth, n))
        else:
            take(n)


def _passages(page: _Page, notes: Notes, scores: dict[str, float], floor: float) -> None:
    """The lines that tell the most of the best names for their length. Those names leave `scores`."""
    lines = list({text: seq for name in scores for seq, text in notes.names[name].passages}.items())
    inside = [names_in(text) for text, _ in lines]
    cited: set[int] = set()

    def take(n: int) -> None:
        text, seq = lines[n]
        if page.add(_LINES, seq, f" ¦ {text}" if seq in cited else f"- [{seq}] {text}", floor):
            cited.add(seq)
            for name in inside[n]:
                scores.pop(name, None)

    def worth(n: int) -> Callable[[], float]:
        each = telling(lines[n][0]) / (len(lines[n][0]) + 8)
        return lambda: each * sum(math.sqrt(scores.get(name, 0)) for name in inside[n])

    _greedily([worth(n) for n in range(len(lines))], take)


def _names(page: _Page, scores: dict[str, float]) -> None:
    begun = False
    told = names_in(page.text())
    for name in sorted(
        (name for name in scores if name not in told), key=lambda name: -scores[name] / (len(name) + 2) ** 0.5
    ):
        begun |= page.add(_NAMES, 0, f", {name}" if begun else name)


def _statements(page: _Page, notes: Notes) -> None:
    """Whatever room is left, which in a plain chat is most of it, goes to the sentences that tell the most."""
    if page.left < page.size("- [1] A short sentence."):
        return
    told = page.text()
    candidates = [said for said in notes.statements if said.text not in told]
    words = [set(content_words(said.text)) for said in candidates]
    covered: set[str] = set()
    dated = notes.days[0] != notes.days[1]

    def take(n: int) -> None:
        said = candidates[n]
        if page.add(_LINES, *_cited(said, label=f"{said.day} " if dated else "")):
            covered.update(words[n])

    def worth(n: int) -> Callable[[], float]:
        rarity = notes.rarity(candidates[n].text)
        return lambda: rarity * (len(words[n] - covered) / len(words[n]) - 0.2)

    _greedily([worth(n) for n in range(len(candidates))], take)
