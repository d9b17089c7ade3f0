"""Telling a rewind from the other branches in Claude Code's tree of records.

A rewind goes back to before a prompt. But Claude Code also writes records late, under a parent that is no longer the
last, and hangs the next prompt from them. That takes nothing back.
"""

from .....protocol.jsontext import Object
from ...fields import as_object
from ...tree import Tree

# They report on a turn that has begun, so none can be the first record after a rewind.
_REPORT_SUBTYPES = ("api_error", "away_summary", "stop_hook_summary", "turn_duration")
_HOOKS_BEFORE_A_PROMPT = ("SessionStart", "UserPromptSubmit")


def is_never_a_rewind(record: Object) -> bool:
    """Whether the record goes on from the latest turn, whatever it names as its parent."""
    if record.get("type") == "progress":
        return as_object(record.get("data")).get("hookEvent") not in _HOOKS_BEFORE_A_PROMPT
    compaction = as_object(record.get("compactMetadata"))
    # A compaction of only a part names the last message that it left alone.
    is_partial = "messagesSummarized" in compaction
    return record.get("subtype") in _REPORT_SUBTYPES or compaction.get("trigger") == "auto" or is_partial


class Branches:
    """The turns of a tree that are prompts and replies, which say what going on from an earlier turn means."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.prompts: set[int] = set()
        self.replies: set[int] = set()

    def is_rewind(self, turn: int, is_prompt: bool) -> bool:
        """Whether a record that follows `turn` takes back what has come since.

        A prompt does if an earlier prompt is among that. Any other record does only if that begins with a prompt.
        """
        later_turns = self._tree.turns_after(turn)
        if later_turns is None:
            # It goes back to a branch that a rewind had left.
            return True
        said = [later for later in later_turns if later in self.prompts or later in self.replies]
        return not self.prompts.isdisjoint(said if is_prompt else said[:1])

    def differ_in_prompts(self, turn: int, other: int) -> bool:
        """Whether one of the branches that end at these turns has a prompt that the other lacks."""
        differing_turns = set(self._tree.branch(turn)) ^ set(self._tree.branch(other))
        return not self.prompts.isdisjoint(differing_turns)
