"""Counts each of a pool's nodes once, for the first cause that keeps a job off it."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.explain.aftermath import Aftermath
from moorage_core.explain.fitting import Ask, amounts_in, copies_by, copies_of, model_caps
from moorage_core.node_filters import filters, in_pool
from moorage_core.quantities import format_amount
from moorage_core.resources import JOBS, PORT_PREFIX
from moorage_core.round.trial import NONE


class Sieve:
    def __init__(self, after: Aftermath, ask: Ask, left: Column | None = None) -> None:
        """It begins with all the pool's nodes, unless others are given."""
        self._after, self._ask = after, ask
        self.left = in_pool(after.state.nodes, ask.shape) if left is None else left
        self.nodes = int(np.count_nonzero(self.left))
        self.causes: dict[str, int] = {}

    def __str__(self) -> str:
        return ", ".join(f"{count} {cause}" for cause, count in self.causes.items())

    def drop_unsuitable(self) -> "Sieve":
        """Those that could not hold a member even if they were empty."""
        after, ask = self._after, self._ask
        for cause, passing in filters(after.state.nodes, ask.shape):
            self._keep(passing, cause)
        for name, amount in ask.requests.items():
            offered = amounts_in(after, after.empty, name)
            if (lacking := self.left & (offered < amount)).any():
                largest = int(offered[lacking].max())
                has = f"at most {format_amount(name, largest)}" if largest else "none"
                cause = f"with too little {name} (needs {format_amount(name, amount)}, has {has})"
                self._keep(~lacking, "taking no jobs" if name == JOBS else cause)
        if ask.domains is not None:
            self._keep(ask.domains != NONE, f"in no {ask.same} that its gang may use")
        return self

    def drop_busy(self) -> "Sieve":
        after, ask = self._after, self._ask
        for name, amount in ask.requests.items():
            self._keep(copies_by(after, after.unbooked, name, amount) > 0, _shortage(name))
        return self

    def drop_withheld(self) -> "Sieve":
        after, ask = self._after, self._ask
        for column, most in model_caps(after, ask).items():
            if not most:
                cause = f"barred by the cap on {after.tree_index.columns.keys[column]}"
                self._keep(after.trial.nodes.model != column, cause)
        self._keep(copies_of(after, ask, after.unclaimed) > 0, "held for a job whose victims are stopping")
        self._keep(copies_of(after, ask, after.room_for(ask.time_limit_us)) > 0, "reserved")
        return self

    def _keep(self, passing: Column, cause: str) -> None:
        if dropped := int(np.count_nonzero(self.left & ~passing)):
            self.causes[cause] = self.causes.get(cause, 0) + dropped
            self.left = self.left & passing


def _shortage(name: str) -> str:
    if name.startswith(PORT_PREFIX):
        return f"with port {name.removeprefix(PORT_PREFIX)} in use"
    return "at the limit on jobs per node" if name == JOBS else f"with too little free {name}"
