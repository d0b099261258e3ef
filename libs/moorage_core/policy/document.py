"""A policy's YAML as entries that know their line. Scalars stay text until their type is known."""

import difflib
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import yaml

from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted

# Far more than a policy needs. They bound the time that the leader spends on a bad one.
_DEPTH, _NODES = 16, 5_000
_NOTHING = ("", "~", "null")


class PolicyError(InvalidInput):
    """A refusal that names its origin and line already."""


def _refusal(origin: str, line: int, problem: str) -> PolicyError:
    return PolicyError(f"{origin}, line {line}: {problem}")


@dataclass(frozen=True)
class Entry:
    origin: str
    line: int
    # What messages call it: its key, or its list's.
    name: str
    node: yaml.Node

    def refusal(self, problem: str) -> PolicyError:
        return _refusal(self.origin, self.line, problem)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives this entry's line to the refusals of checks that know no lines."""
        try:
            yield
        except PolicyError:
            raise
        except InvalidInput as error:
            raise self.refusal(str(error)) from None

    def is_empty(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode) and not self.node.style and self.node.value in _NOTHING

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.refusal(f"{self.name}: found a list or a mapping. Give one value.")
        return str(self.node.value).strip()

    def items(self) -> list["Entry"]:
        if self.is_empty():
            return []
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.refusal(f"{self.name}: this must be a list. Start each item with '- '.")
        return [self._inner(self.name, node) for node in self.node.value]

    def words(self) -> list["Entry"]:
        """A list's items, or the parts of a comma-separated string."""
        if isinstance(self.node, yaml.SequenceNode) or self.is_empty():
            return self.items()
        parts = [part for part in self.text().split(",") if part.strip()]
        return [Entry(self.origin, self.line, self.name, yaml.ScalarNode("", part)) for part in parts]

    def mapping(self) -> dict[str, "Entry"]:
        if self.is_empty():
            return {}
        if not isinstance(self.node, yaml.MappingNode):
            raise self.refusal(f"{self.name}: this must be a mapping. Write lines of 'key: value'.")
        entries: dict[str, Entry] = {}
        for key_node, node in self.node.value:
            key = self._inner("a key", key_node)
            name = key.text()
            if name in entries:
                raise key.refusal(f"{quoted(name)} is on line {entries[name].line} too. Keep one of them.")
            entries[name] = Entry(self.origin, key.line, name, node)
        return entries

    def keys(self, known: Collection[str], unsupported: Collection[str] = ()) -> dict[str, "Entry"]:
        """The mapping, if it has only `known` keys."""
        entries = self.mapping()
        for key, entry in entries.items():
            entry.check_among(key, known, "key", unsupported)
        return entries

    def required(self, key: str) -> "Entry":
        entries = self.mapping()
        if key not in entries:
            for other, entry in entries.items():
                if nearest(other, [key]):
                    entry.check_among(other, [key], "key")
            raise self.refusal(f"{self.name}: {key!r} is missing. Add it.")
        return entries[key]

    def check_among(
        self, name: str, known: Collection[str], kind: str, unsupported: Collection[str] = ()
    ) -> None:
        """`unsupported` holds names that are Volcano's and not ours."""
        if name in known:
            return
        near = nearest(name, known)
        choices = f"Use one of: {', '.join(sorted(known))}." if known else "There are none here: remove it."
        if name in unsupported:
            hint = f" The nearest that it supports is {near!r}." if near else ""
            raise self.refusal(f"Moorage does not support Volcano's {kind} {name!r}. Remove it.{hint}")
        raise self.refusal(f"unknown {kind} {quoted(name)}. {f'Did you mean {near!r}?' if near else choices}")

    def _inner(self, name: str, node: yaml.Node) -> "Entry":
        return Entry(self.origin, node.start_mark.line + 1, name, node)


def nearest(name: str, known: Collection[str]) -> str | None:
    spelled = {one.lower(): one for one in known}
    near = difflib.get_close_matches(name[: limits.NAME_LENGTH].lower(), spelled, 1)
    return spelled[near[0]] if near else None


class _BoundedLoader(yaml.BaseLoader):
    """An alias shares its anchor's node, and readers go only where the format has keys: none blows up."""

    depth = nodes = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event: Any = self.peek_event()  # type: ignore[no-untyped-call]
        self.depth, self.nodes = self.depth + 1, self.nodes + 1
        problem = None
        if self.depth > _DEPTH:
            problem = f"it nests more than {_DEPTH} deep"
        elif self.nodes > _NODES:
            problem = f"it has more than {_NODES} keys and values"
        elif getattr(event, "tag", None):
            problem = f"a policy takes no tags, such as {quoted(event.tag)}"
        if problem:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def read_document(source: str, origin: str) -> Entry:
    if len(source.encode(errors="replace")) > limits.POLICY_BYTES:
        raise _refusal(origin, 1, f"the policy is over {limits.POLICY_BYTES // limits.KIB} KiB. Shorten it.")
    try:
        node = yaml.compose(source, _BoundedLoader)
    except yaml.MarkedYAMLError as error:
        raise syntax_error(error, source, origin) from None
    except yaml.reader.ReaderError as error:
        line = source.count("\n", 0, error.position) + 1
        raise _refusal(origin, line, "there is a control character. Save it as plain UTF-8.") from None
    except (ValueError, OverflowError):
        # PyYAML lets these out for an escape such as "\UFFFFFFFF".
        raise _refusal(origin, 1, "an escape or directive in it is out of range. Remove it.") from None
    if node is None:
        raise _refusal(origin, 1, "the policy is empty. Start from `moorage policy show default`.")
    return Entry(origin, node.start_mark.line + 1, "the policy", node)


def syntax_error(error: yaml.MarkedYAMLError, source: str, origin: str) -> PolicyError:
    mark = error.problem_mark
    line = mark.line + 1 if mark else 1
    if mark and source[mark.index : mark.index + 1] == "\t":
        return _refusal(origin, line, "YAML allows no tab here. Use spaces.")
    if pasted := re.search(r"^[^#\n]*\xa0", source, re.MULTILINE):
        line = source.count("\n", 0, pasted.start()) + 1
        return _refusal(origin, line, "there is a no-break space, as in text from a web page. Retype it.")
    if "single document" in (error.context or ""):
        return _refusal(origin, line, "a second document starts here. A policy is one: remove the '---'.")
    context = ""
    if error.context and error.context_mark:
        context = f" ({error.context} from line {error.context_mark.line + 1})"
    return _refusal(origin, line, f"this YAML cannot be read: {error.problem}{context}. Correct it.")
