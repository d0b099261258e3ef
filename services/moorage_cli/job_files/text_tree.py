"""YAML as lists, mappings that know their keys' lines, and text. No scalar is ever given a type.

It reads libyaml's events, because PyYAML's nodes cost too much for a hundred thousand jobs.
"""

import json
import re
from collections.abc import Collection
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import yaml

from moorage_cli.job_files.folding import stray_line
from moorage_core.errors import InvalidInput, quoted
from moorage_core.policy.document import syntax_error

Tree: TypeAlias = "str | list[Tree] | Block"

_DEPTH = 16
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_TEXT_TAG = "tag:yaml.org,2002:str"
# JSON spells characters such as emoji as two escapes, which YAML does not allow.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)

# In "echo issue #12" the rest was meant as text.
_TIGHT_COMMENT = re.compile(r"(?<=\S) #[^\s#]")


class Null(str):
    """What YAML would take for "nothing". As an argument, it is the text that was typed."""


class Block(dict[str, Tree]):
    __slots__ = ("line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}


def refusal(origin: str, line: int, problem: str) -> InvalidInput:
    return InvalidInput(f"{origin}, line {line}: {problem}")


def read_tree(source: str, origin: str, known_keys: Collection[str] = ()) -> Tree:
    """A line that starts with one of `known_keys` is not taken for more of the value above it."""
    if source.lstrip()[:1] in ("{", "["):
        source = _ESCAPE.sub(lambda match: json.loads(f'"{match[0]}"').replace("\\", "\\\\"), source)
    if pasted := "\xa0" in source and re.search(r"^[ -]*\xa0|:\xa0", source, re.MULTILINE):
        line = source.count("\n", 0, pasted.start()) + 1
        raise refusal(origin, line, "there is a no-break space, as in text from a web page. Retype it.")
    try:
        return _Reader(source, origin, known_keys).document()
    except yaml.MarkedYAMLError as error:
        raise syntax_error(error, source, origin) from None
    except yaml.reader.ReaderError as error:
        line = source.encode().count(b"\n", 0, error.position) + 1
        raise refusal(origin, line, "there is a control character. Save it as plain UTF-8.") from None


class _Reader:
    def __init__(self, source: str, origin: str, known_keys: Collection[str]) -> None:
        self._source, self._origin, self._known_keys = source, origin, known_keys
        self._cut_at = (
            {match.start() for match in _TIGHT_COMMENT.finditer(source)} if "#" in source else set()
        )
        self._next: Any = yaml.CBaseLoader(source).get_event
        # An alias shares its anchor's tree, and only the format's own keys are followed: none blows up.
        self._anchors: dict[str, Tree] = {}
        # Anchors on a command's text that no alias has used, and that were thus meant as text.
        self._stray: dict[str, Any] = {}

    def document(self) -> Tree:
        found: Tree = Null()
        while type(event := self._next()) is not yaml.StreamEndEvent:
            if type(event) is yaml.DocumentStartEvent:
                if type(tree := self._tree(self._next(), 0)) is Null:
                    continue
                if type(found) is not Null:
                    raise self._refusal(
                        event, "a second document starts here. Put all jobs under one 'jobs'."
                    )
                found = tree
        for anchor, event in self._stray.items():
            raise self._refusal(event, f"command: YAML drops {quoted('&' + anchor)}. Put the text in quotes.")
        return found

    def _tree(self, event: Any, depth: int, key: str = "") -> Tree:
        kind = type(event)
        tree: Tree
        if kind is yaml.ScalarEvent:
            if event.start_mark.line != event.end_mark.line:
                self._refuse_stray_line(event, key)
            if key == "command" and event.value and not event.style and event.end_mark.index in self._cut_at:
                raise self._refusal(
                    event,
                    "command: YAML drops the text from '#' on. Put it in quotes, or a space after the '#'.",
                )
            tree = (
                Null(event.value) if event.value in _NULLS and not (event.style or event.tag) else event.value
            )
        elif kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise self._refusal(event, f"no anchor is named {quoted(event.anchor)}. Quote text with '*'.")
            self._stray.pop(event.anchor, None)
            return self._anchors[event.anchor]
        elif depth > _DEPTH:
            raise self._refusal(event, f"this nests more than {_DEPTH} deep. Check the brackets.")
        elif kind is yaml.MappingStartEvent:
            tree = self._block(event, depth + 1)
        else:
            tree = self._list(depth + 1, key, event.flow_style)
        if event.tag and event.tag != _TEXT_TAG:
            raise self._refusal(event, f"YAML takes {quoted(event.tag)} for a tag. Put the text in quotes.")
        if event.anchor:
            self._anchors[event.anchor] = tree
            if key == "command" and kind is yaml.ScalarEvent:
                self._stray[event.anchor] = event
        return tree

    @cached_property
    def _lines(self) -> list[str]:
        return self._source.splitlines()

    def _refuse_stray_line(self, event: Any, key: str) -> None:
        first, end = event.start_mark.line, event.end_mark
        # A block ends where the next line starts.
        lines = self._lines[first : end.line + bool(end.column)]
        if (index := stray_line(lines, event.style or "", key, self._known_keys)) is not None:
            raise refusal(
                self._origin,
                first + index + 1,
                f"YAML joins {quoted(lines[index].strip())} to the value that starts on line {first + 1}. "
                "Check its indentation. If it belongs there, put the whole value in quotes"
                + ("." if event.style else ", or under '>'."),
            )

    def _list(self, depth: int, key: str, flow_style: bool) -> list[Tree]:
        items, events = [], []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._tree(event, depth, key if type(event) is yaml.ScalarEvent else ""))
            events.append(event)
        if key == "command" and flow_style:
            self._refuse_split_words(events)
        return items

    def _refuse_split_words(self, events: list[Any]) -> None:
        """In [run, --ids=1,2] the last comma was meant as text."""
        tight = [
            event for before, event in pairwise(events) if event.start_mark.index == before.end_mark.index + 1
        ]
        if len(tight) < len(events) - 1:
            for event in tight:
                if type(event) is yaml.ScalarEvent and not event.style and not event.value.startswith("-"):
                    raise self._refusal(
                        event,
                        f"command: YAML starts a new argument at the comma before {quoted(event.value)}. "
                        "Put the whole argument in quotes, or a space after the comma.",
                    )

    def _block(self, start: Any, depth: int) -> Block:
        block, merged = Block(start.start_mark.line + 1), []
        lines, text_end = block.lines, None
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if not isinstance(key := self._tree(event, depth), str):
                raise self._refusal(event, "YAML takes the brackets here for a key. Put the text in quotes.")
            value = self._tree(given := self._next(), depth, key)
            if start.flow_style:
                # In {GPUS: 0,1} the comma was meant as text.
                if type(value) is Null and not value and event.start_mark.index - 1 == text_end:
                    raise self._refusal(
                        event,
                        f"YAML starts a new key at the comma before {quoted(key)}. "
                        "Put the whole value in quotes, or a space after the comma.",
                    )
                text_end = given.end_mark.index if type(value) is str else None
            if key == "<<":
                merged += [(event, one) for one in (value if isinstance(value, list) else [value])]
            elif key in lines:
                raise self._refusal(event, f"{quoted(key)} is on line {lines[key]} too. Keep one of them.")
            else:
                block[key], lines[key] = value, event.start_mark.line + 1
        for event, other in merged:
            if not isinstance(other, Block):
                raise self._refusal(event, "'<<' merges mappings only. Write it like '<<: *common'.")
            for key in other:
                block.setdefault(key, other[key])
                lines.setdefault(key, other.lines[key])
        return block

    def _refusal(self, event: Any, problem: str) -> InvalidInput:
        return refusal(self._origin, event.start_mark.line + 1, problem)
