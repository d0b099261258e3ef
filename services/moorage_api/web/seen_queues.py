"""The queues that the caller may see, as a tree, with the leader's figures."""

from collections.abc import Iterator

from moorage_core.queue_figures import QueueFigures
from moorage_platform.auth import caller
from moorage_wire import web_pb2 as web


class SeenQueues:
    """The figures are of all queues: ask them only about `names`. Settings may change at the next await."""

    def __init__(self, table: web.QueueTable) -> None:
        asking = caller.get()
        self.settings = asking.follower.state.queues
        self.figures = QueueFigures(table, self.settings)
        self.names = list(filter(asking.sees_queue, self.figures.names))
        # Those at the top are under "".
        self.children: dict[str, list[str]] = {}
        for name in self.names:
            self.children.setdefault(self.settings.saved[name].parent, []).append(name)

    def below(self, parent: str = "", depth: int = 0) -> Iterator[tuple[int, str]]:
        """In the order of the tree, with the depth of each."""
        for name in self.children.get(parent, ()):
            yield depth, name
            if name in self.children:
                yield from self.below(name, depth + 1)

    def leaves(self, pool: str) -> list[str]:
        """By name. Without a pool, those of all."""
        tops = [top for top in self.children.get("", ()) if not pool or self.settings.pool_of(top) == pool]
        in_pool = {*tops, *(name for top in tops for _, name in self.below(top))}
        return [name for name in self.names if name in in_pool and name not in self.children]
