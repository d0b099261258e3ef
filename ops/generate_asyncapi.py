"""Generate docs/asyncapi.yaml from protos/, the SDK's Event and docs/events.md. --check only compares."""

import ast
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import yaml
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from moorage import Event
from moorage_core import directory
from moorage_core.lifecycle import FINAL_STATES, STATE_NAMES
from moorage_core.overview import EXECUTOR_STATE_NAMES
from moorage_wire.log_pb2 import Commit

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
OUTPUT, MANUAL = ROOT / "docs" / "asyncapi.yaml", ROOT / "docs" / "events.md"
RECORDS = ROOT / "services" / "moorage_api" / "records.py"
_SCALARS: dict[int, Json] = {
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_STRING: {"type": "string"},
    FieldDescriptor.TYPE_BYTES: {"type": "string", "format": "binary"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.TYPE_FLOAT: {"type": "number"},
}


def manual_table(heading: str) -> dict[str, str]:
    """Each name in the first column of a section's table, with the last column."""
    section = MANUAL.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| `")]
    return {name: row[-1] for row in rows for name in re.findall(r"`([^`]+)`", row[0])}


def written_types() -> set[str]:
    """The api's words for records' types: those that it gives as `type` or `kind`, or keeps in a table."""

    def words(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Constant) and re.fullmatch(r"[a-z]+(-[a-z]+)*", str(node.value)):
            yield node.value  # type: ignore[misc]
        elif isinstance(node, ast.IfExp):
            yield from (*words(node.body), *words(node.orelse))
        elif isinstance(node, ast.Tuple):
            yield from (word for first in node.elts[:1] for word in words(first))
        elif isinstance(node, ast.Dict):
            yield from (word for value in node.values for word in words(value))

    found = {STATE_NAMES[state] for state in FINAL_STATES}
    found |= {f"executor-{state}" for state in EXECUTOR_STATE_NAMES.values()}
    found |= {fact.replace("_", "-") for fact in directory.FACTS}
    for node in ast.walk(ast.parse(RECORDS.read_text())):
        if isinstance(node, ast.keyword) and node.arg == "type":
            found.update(words(node.value))
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("_alike", "_ranged"):
            found.update(word for argument in node.args[-2:-1] for word in words(argument))
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if re.match(r"\(?(record\.type|kind|_\w+_(TYPES|RECORDS))\b", target):
                found.update(words(node.value))
    return found


def record_schema() -> Json:
    schema = msgspec.json.schema(Event)["$defs"]["Event"]
    fields, types = manual_table("Records"), manual_table("Types")
    for what, missing in (
        ("Records", schema["properties"].keys() - fields.keys()),
        ("Types", written_types() - types.keys()),
    ):
        if missing:
            sys.exit(f"Add {', '.join(sorted(missing))} to the table under {what!r} in docs/events.md.")
    for name, field in schema["properties"].items():
        field["description"] = fields[name]
    schema["properties"]["type"]["oneOf"] = [{"const": k, "description": v} for k, v in types.items()]
    return schema  # type: ignore[no-any-return]


def proto_comments() -> dict[str, str]:
    """By the full name of a message or a field."""
    with tempfile.NamedTemporaryFile() as file:
        flags = [f"-I{ROOT / 'protos'}", "--include_source_info", "--include_imports", f"-o{file.name}"]
        subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", *flags, Commit.DESCRIPTOR.file.name], check=True
        )
        files = FileDescriptorSet.FromString(file.read()).file
    comments = {}
    for proto in files:
        for place in proto.source_code_info.location:
            text = " ".join((place.leading_comments + place.trailing_comments).split())
            match list(place.path):
                case [4, message]:
                    comments[f"{proto.package}.{proto.message_type[message].name}"] = text
                case [4, message, 2, field]:
                    owner = proto.message_type[message]
                    comments[f"{proto.package}.{owner.name}.{owner.field[field].name}"] = text
    return comments


def commit_schemas() -> Json:
    """Of Commit and of every message that it can hold."""
    comments, schemas = proto_comments(), dict[str, Json]()

    def described(schema: Json, name: str) -> Json:
        return {**schema, "description": comments[name]} if comments.get(name) else schema

    def of_message(message: Descriptor) -> Json:
        name = f"log.{message.name}"
        if name not in schemas:
            schemas[name] = described({"type": "object"}, message.full_name)
            schemas[name]["properties"] = {
                field.name: described(of_field(field), field.full_name) for field in message.fields
            }
        return {"$ref": f"#/components/schemas/{name}"}

    def of_field(field: FieldDescriptor) -> Json:
        if (message := field.message_type) and message.GetOptions().map_entry:
            return {"type": "object", "additionalProperties": of_field(message.fields_by_name["value"])}
        if message:
            one = of_message(message)
        elif field.enum_type:
            one = {"enum": [value.name for value in field.enum_type.values]}
        else:
            one = dict(_SCALARS.get(field.type, {"type": "integer"}))
        return {"type": "array", "items": one} if field.is_repeated else one

    of_message(Commit.DESCRIPTOR)  # type: ignore[arg-type]
    return schemas


def document() -> str:
    head = yaml.safe_load(Path(__file__).with_name("asyncapi_head.yaml").read_text())
    head["components"]["schemas"] = {"Record": record_schema(), **commit_schemas()}
    text = yaml.safe_dump(head, sort_keys=False, default_flow_style=None, width=200)
    return f"# Generated by `just protos`. docs/events.md explains it.\n{text}"


if __name__ == "__main__":
    if "--check" not in sys.argv:
        OUTPUT.write_text(document())
    elif document() != OUTPUT.read_text():
        sys.exit("docs/asyncapi.yaml does not match protos/ and docs/events.md. Run: just protos")
