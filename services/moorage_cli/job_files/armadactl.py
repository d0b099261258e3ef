"""armadactl's job files: Armada's submit request, with pods written as Kubernetes writes them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from armada_client.armada import submit_pb2 as armada
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from moorage import JobSpec
from moorage.specs import Prepared
from moorage_armada.submissions import specs_for
from moorage_cli.job_files.text_tree import Block, Null, Tree, refusal
from moorage_cli.job_files.values import switch
from moorage_core.errors import InvalidInput, MoorageError, quoted
from moorage_core.policy.document import nearest

# Kubernetes writes their fields among those of the message that holds them.
_INLINED = frozenset({"volumeSource", "handler", "localObjectReference", "ephemeralContainerCommon"})
# A pod is at most 64 KiB, so only anchors that multiply can make more.
_VALUES_PER_JOB = 50_000
_BLAME = re.compile(r"(?:job (\d+): |specs\[(\d+)\]\.)(.*)", re.DOTALL)
_OCTAL = re.compile(r"0[0-7]+")

_Path = tuple[FieldDescriptor, ...]


class ArmadactlFile:
    def __init__(self, tree: Block, origin: str) -> None:
        self._origin, self._values = origin, 0
        request = armada.JobSubmitRequest()
        jobs_key = next((key for key in tree if key.lower() == "jobs"), "jobs")
        jobs, line = tree.pop(jobs_key, ""), tree.lines.get(jobs_key, tree.line)
        for key in [key for key in tree if key.startswith("x-")]:
            del tree[key]
        self._fill(request, tree, tree.line)
        if not jobs or not isinstance(jobs, list):
            raise refusal(origin, line, "there are no jobs. Under 'jobs', start each with '- '.")
        self._lines = [job.line if isinstance(job, Block) else line for job in jobs]
        for job in jobs:
            self._values = 0
            self._fill(request.job_request_items.add(), job, line)
        if not (request.queue and request.job_set_id):
            raise refusal(origin, tree.line, "an armadactl file needs 'queue' and 'jobSetId'. Add both.")
        with self.blamed():
            self.specs: list[JobSpec] = list(map(Prepared.of, specs_for(request)))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives its line to a refusal of one of `specs`."""
        try:
            yield
        except MoorageError as error:
            if not (match := _BLAME.fullmatch(str(error))):
                raise
            raise type(error)(
                f"{self._origin}, line {self._lines[int(match[1] or match[2])]}: {match[3]}"
            ) from None

    def _fill(self, message: Message, tree: Tree, line: int) -> None:
        message.SetInParent()
        if not isinstance(tree, Block):
            return self._fill_from_text(message, tree, line)
        fields, seen = _fields_of(message.DESCRIPTOR), dict[_Path, str]()
        for key, value in tree.items():
            line = tree.lines[key]
            if not (path := fields.get(_folded(key))):
                near = nearest(key, [path[-1].camelcase_name for path in fields.values()])
                hint = f"Did you mean {near!r}?" if near else "Check its indentation, or remove it."
                raise refusal(
                    self._origin, line, f"{message.DESCRIPTOR.name} has no key {quoted(key)}. {hint}"
                )
            if seen.setdefault(path, key) != key:
                raise refusal(self._origin, line, f"{key} means the same as {seen[path]}. Keep one of them.")
            owner = message
            for field in path[:-1]:
                owner = getattr(owner, field.name)
            if type(value) is not Null:
                self._set(owner, path[-1], value, line)
        return None

    def _set(self, owner: Message, field: FieldDescriptor, tree: Tree, line: int) -> None:
        target, entry = getattr(owner, field.name), field.message_type
        self._values += 1 if isinstance(tree, str) else len(tree)
        if self._values > _VALUES_PER_JOB:
            raise refusal(
                self._origin, line, f"this job has over {_VALUES_PER_JOB} values. Use fewer aliases."
            )
        if entry and entry.GetOptions().map_entry:
            if not isinstance(tree, Block):
                raise refusal(self._origin, line, f"{field.name} is a mapping. Write lines of 'key: value'.")
            kind = entry.fields_by_name["value"]
            for key, value in tree.items():
                if kind.message_type:
                    self._fill(target[key], value, tree.lines[key])
                else:
                    target[key] = self._scalar(kind, value, tree.lines[key], key)
        elif field.is_repeated:
            if not isinstance(tree, list):
                raise refusal(self._origin, line, f"{field.name} is a list. Start each item with '- '.")
            for item in tree:
                if entry:
                    self._fill(target.add(), item, line)
                else:
                    target.append(self._scalar(field, item, line, field.name))
        elif entry:
            self._fill(target, tree, line)
        else:
            setattr(owner, field.name, self._scalar(field, tree, line, field.name))

    def _fill_from_text(self, message: Any, tree: Tree, line: int) -> None:
        name = message.DESCRIPTOR.name
        if isinstance(tree, list) or name not in ("Quantity", "IntOrString"):
            raise refusal(self._origin, line, f"a {name} is a mapping. Write lines of 'key: value'.")
        if name == "Quantity":
            message.string = tree
        elif str(tree).isdecimal():
            message.type, message.intVal = (
                0,
                self._scalar(message.DESCRIPTOR.fields_by_name["intVal"], tree, line, "port"),
            )
        else:
            message.type, message.strVal = 1, tree

    def _scalar(self, field: FieldDescriptor, tree: Tree, line: int, key: str) -> object:
        if not isinstance(tree, str):
            raise refusal(self._origin, line, f"{key} takes one value. If this is text, put it in quotes.")
        try:
            return _typed(field, tree, key)
        except InvalidInput as error:
            raise refusal(self._origin, line, str(error)) from None
        except ValueError:
            wanted = (
                " or ".join(field.enum_type.values_by_name) if field.enum_type else "a number in its range"
            )
            raise refusal(self._origin, line, f"{key}: {quoted(tree)} will not do. Give {wanted}.") from None


def _typed(field: FieldDescriptor, text: str, key: str) -> object:
    match field.cpp_type:
        case FieldDescriptor.CPPTYPE_STRING:
            return text.encode() if field.type == FieldDescriptor.TYPE_BYTES else str(text)
        case FieldDescriptor.CPPTYPE_BOOL:
            return switch(text, key)
        case FieldDescriptor.CPPTYPE_DOUBLE:
            return float(text)
    if field.enum_type:
        values = {
            name: one.number for one in field.enum_type.values for name in (one.name.lower(), str(one.number))
        }
        if text.lower() not in values:
            raise ValueError
        return values[text.lower()]
    # File modes are written as YAML 1.1 has it.
    number = int(text, 8 if _OCTAL.fullmatch(text) else 0)
    bits = 63 if field.cpp_type == FieldDescriptor.CPPTYPE_INT64 else 31
    if number.bit_length() > bits or (number < 0 and field.cpp_type == FieldDescriptor.CPPTYPE_UINT32):
        raise ValueError
    return number


def _folded(key: str) -> str:
    return key.lower().replace("_", "")


@cache
def _fields_of(descriptor: Descriptor) -> dict[str, _Path]:
    fields: dict[str, _Path] = {}
    for field in descriptor.fields:
        if field.name in _INLINED and field.message_type:
            fields |= {key: (field, *path) for key, path in _fields_of(field.message_type).items()}
        else:
            fields[_folded(field.name)] = (field,)
    return fields
