"""What one user may do. The scheduler and the api both ask this, each of its own copy of the queues."""

import difflib
from collections.abc import Collection

from moorage_core.errors import PermissionDenied, quoted
from moorage_core.queues import Queues
from moorage_core.references import EVERYONE
from moorage_core.verbs import ALL_RIGHTS, RIGHT_NAMES, VERB_NAMES
from moorage_wire import model_pb2 as model
from moorage_wire.model_pb2 import VERB_READ, VERB_REPRIORITIZE, VERB_SUBMIT, VERB_WATCH

_SEEING_ALL_QUEUES = frozenset({model.RIGHT_QUEUES, model.RIGHT_JOBS, model.RIGHT_WATCH})


class Rights:
    def __init__(self, name: str, groups: Collection[str], held: Collection[int], queues: Queues) -> None:
        self.name, self.groups, self.held, self._queues = name, groups, frozenset(held), queues
        self._seen: set[str] = set()
        self._granted: list[dict[str, set[int]]] = []
        self._seen_as_of = self._granted_as_of = -1

    @staticmethod
    def unlimited(name: str, queues: Queues) -> "Rights":
        """Those of a service."""
        return Rights(name, (), ALL_RIGHTS, queues)

    def require_right(self, *any_of: int) -> None:
        if self.held.isdisjoint(any_of):
            right = RIGHT_NAMES[any_of[0]]
            raise PermissionDenied(
                f"This needs the right {right!r}, which {quoted(self.name)} lacks. Ask an admin to do it, "
                f"or to give you that right with `moorage user update --add-right {right}`."
            )

    def everywhere(self, verb: int) -> bool:
        return model.RIGHT_JOBS in self.held or (verb == VERB_WATCH and model.RIGHT_WATCH in self.held)

    def may(self, verb: int, queue: str, owner: str = "") -> bool:
        """In the queue as a whole, or to a job in it that `owner` submitted."""
        if self.everywhere(verb):
            return True
        wanted = _giving(verb)
        if owner == self.name and verb != VERB_SUBMIT:
            if verb != VERB_REPRIORITIZE:
                return True
            # They could as well submit it again with another priority.
            wanted = {verb, VERB_SUBMIT}
        saved, grants = self._queues.saved, self._grants()
        while queue in saved:
            for granted in grants:
                if queue in granted and not wanted.isdisjoint(granted[queue]):
                    return True
            queue = saved[queue].parent
        return False

    def require(self, verb: int, queue: str, owner: str = "") -> None:
        """The refusal does not tell a queue that is hidden from one that does not exist."""
        if self.may(verb, queue, owner):
            return
        word = VERB_NAMES[verb]
        if queue in self._queues.saved and self.sees_queue(queue):
            raise PermissionDenied(
                f"{quoted(self.name)} lacks the verb {word!r} in queue {queue!r}. "
                "An admin can give it with `moorage queue grant`."
            )
        known = self.queues_with(verb)
        near = difflib.get_close_matches(queue, known, 1) if len(known) <= 1000 else []
        raise PermissionDenied(
            f"There is no queue {quoted(queue)} in which {quoted(self.name)} has the verb {word!r}. "
            + (f"Did you mean {near[0]!r}?" if near else "`moorage queue list` shows yours.")
        )

    def queues_with(self, verb: int) -> set[str]:
        """Where it was granted. See also `everywhere`."""
        return self._below(_giving(verb))

    @property
    def sees_all_queues(self) -> bool:
        return not self.held.isdisjoint(_SEEING_ALL_QUEUES)

    def sees_queue(self, name: str) -> bool:
        """Its settings and totals: with any verb in it, or in a queue below, which its quotas bind too."""
        if self.sees_all_queues:
            return True
        if self._seen_as_of != self._queues.edits:
            own = self._below(set(VERB_NAMES))
            self._seen = {above.name for one in own for above in self._queues.lineage(one)}
            self._seen_as_of = self._queues.edits
        return name in self._seen

    def lost_verbs_since(self, queue_edits: int) -> bool:
        withdrawals = self._queues.withdrawals
        return not self.everywhere(VERB_READ) and any(
            withdrawals.get(subject, 0) > queue_edits for subject in self._subjects()
        )

    def _below(self, wanted: set[int]) -> set[str]:
        tops = {name for granted in self._grants() for name, verbs in granted.items() if wanted & verbs}
        return {name for top in tops for name in self._queues.subtree(top)}

    def _grants(self) -> list[dict[str, set[int]]]:
        if self._granted_as_of != self._queues.edits:
            self._granted = list(filter(None, map(self._queues.grants.get, self._subjects())))
            self._granted_as_of = self._queues.edits
        return self._granted

    def _subjects(self) -> list[tuple[str, str]]:
        return [("user", self.name), ("group", EVERYONE), *(("group", name) for name in self.groups)]


def _giving(verb: int) -> set[int]:
    return {verb, VERB_READ} if verb == VERB_WATCH else {verb}
