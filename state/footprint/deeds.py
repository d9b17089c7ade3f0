"""Putting calls and their results together, to say which files were changed and which commits were made."""

from dataclasses import dataclass, field

from .calls import Attempt, Outcome
from .git import Commit
from .places import Place

# After more lines than this, another commit may have been checked out.
_HEAD_STAYS_FOR_LINES = 8


@dataclass
class Made:
    """A commit that a call has made, or may have."""

    call_id: str
    # Its place among those of the call.
    number: int
    seq: int
    commit: Commit
    # False for one that git has not announced although it was not told to be quiet. It may still be running.
    is_sure: bool


@dataclass
class Deeds:
    """What the calls that are added have done. `commits` begins with the earlier ones that still lack their hashes."""

    place: Place
    commits: list[Made]
    # Each as a call's id and a whole path, with the `seq` of the result.
    files: dict[tuple[str, str], int] = field(default_factory=dict[tuple[str, str], int])

    def add(self, attempt: Attempt, outcome: Outcome) -> None:
        if outcome.was_refused:
            return
        self._add_files(attempt, outcome)
        self._add_commits(attempt, outcome)
        self._fill_in_hashes(attempt, outcome)

    def _add_files(self, attempt: Attempt, outcome: Outcome) -> None:
        edited = () if outcome.has_failed else map(self.place.whole_path, attempt.edited_files)
        # Elsewhere, a command mostly writes scratch files.
        by_shell = filter(self.place.has, map(self.place.whole_path, attempt.shell_files))
        for path in (*edited, *by_shell):
            self.files[attempt.call_id, path] = outcome.seq

    def _add_commits(self, attempt: Attempt, outcome: Outcome) -> None:
        if attempt.commits and outcome.new_commits:
            commits = [(commit, True) for commit in outcome.new_commits]
        else:
            commits = [
                (Commit(None, intent.subject), intent.is_quiet and not outcome.has_failed) for intent in attempt.commits
            ]
        for number, (commit, is_sure) in enumerate(commits):
            self.commits.append(Made(attempt.call_id, number, outcome.seq, commit, is_sure))

    def _fill_in_hashes(self, attempt: Attempt, outcome: Outcome) -> None:
        """A commit that git has not announced is known again by its subject, or as the one that is checked out."""
        for seen in (*outcome.new_commits, *outcome.shown_commits):
            with_subject = [made for made in self.commits if seen.subject and made.commit.subject == seen.subject]
            # The earlier ones were tries that failed.
            if with_subject and with_subject[-1].commit.hash is None:
                with_subject[-1].commit = seen
                with_subject[-1].is_sure = True
        if attempt.shows_head and outcome.bare_hash and self.commits:
            last = self.commits[-1]
            if last.is_sure and last.commit.hash is None and outcome.seq - last.seq <= _HEAD_STAYS_FOR_LINES:
                last.commit = last.commit._replace(hash=outcome.bare_hash)
