"""The value of one key of a job file, as JobSpec takes it."""

import re
from typing import Any

from moorage import InputFile, InvalidInput
from moorage_cli.job_files.command_lines import split_command
from moorage_cli.job_files.text_tree import Block, Null, Tree
from moorage_cli.job_settings import SETTINGS
from moorage_core.errors import quoted

# A key is a flag's name or the SDK's, with dashes or with underscores.
FIELDS = {"command": "command"} | {
    name.replace(old, new): field
    for field, setting in SETTINGS.items()
    for name in (setting.flag, field)
    for old, new in ("_-", "-_")
}

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_RANGE = re.compile(r"-?\d+(\.\.-?\d+){1,2}")
_FILE_TEXTS, _FILE_SWITCHES = ("source", "path", "sha256"), ("unpack", "executable")


def value_of(field: str, tree: Tree, key: str) -> Any:
    """None leaves the field unset, whatever the defaults say."""
    if field == "command":
        return split_command(tree) if isinstance(tree, str) else _texts(tree, key)
    if type(tree) is Null and (field, tree) != ("working_directory", "~"):
        return None
    setting = SETTINGS[field]
    if field == "params" and isinstance(tree, list):
        return [_text_mapping(row, key) for row in tree]
    if field == "prepare" and isinstance(tree, list):
        return _texts(tree, key)
    if field == "files":
        return [_file(one, key) if isinstance(one, Block) else _text(one, key) for one in _items(tree)]
    if setting.form == "one":
        return setting.parse(_text(tree, key), key)
    if setting.form == "switch":
        return switch(tree, key)
    if setting.form == "pairs" and isinstance(tree, Block):
        return _pairs(field, tree, key)
    return setting.parse(_texts(tree, key), key)


def _pairs(field: str, block: Block, key: str) -> dict[str, Any]:
    if field == "grid":
        return {name: _grid_values(values, f"{key}.{name}") for name, values in block.items()}
    if field == "selectors":
        return {name: _texts(values, f"{key}.{name}") for name, values in block.items()}
    texts = _text_mapping(block, key)
    if field == "tolerations":
        return {name: None if type(block[name]) is Null else text for name, text in texts.items()}
    return texts


def _grid_values(tree: Tree, key: str) -> str | list[str]:
    """As the flag's text if there is a range to expand."""
    if isinstance(tree, str):
        return str(tree)
    values = _texts(tree, key)
    if not any(map(_RANGE.fullmatch, values)):
        return values
    return ",".join(one if _RANGE.fullmatch(one) else '"{}"'.format(one.replace('"', '""')) for one in values)


def _file(block: Block, key: str) -> InputFile:
    if "source" not in block or block.keys() - {*_FILE_TEXTS, *_FILE_SWITCHES}:
        raise InvalidInput(f"{key}: each needs 'source', and may have path, sha256, unpack and executable.")
    options: dict[str, Any] = {
        name: (switch if name in _FILE_SWITCHES else _text)(tree, f"{key}.{name}")
        for name, tree in block.items()
    }
    return InputFile(**options)


def switch(tree: Tree, key: str) -> bool:
    if (word := _text(tree, key).lower()) not in _SWITCHES:
        raise InvalidInput(f"{key}: {quoted(word)} is neither true nor false. Write one of them.")
    return _SWITCHES[word]


def _text_mapping(tree: Tree, key: str) -> dict[str, str]:
    if not isinstance(tree, Block):
        raise InvalidInput(f"{key}: each row must be a mapping. Write it like '- {{lr: 0.1, seed: 1}}'.")
    return {str(name): _text(value, f"{key}.{name}") for name, value in tree.items()}


def _items(tree: Tree) -> list[Tree]:
    return tree if isinstance(tree, list) else [tree]


def _texts(tree: Tree, key: str) -> list[str]:
    items = _items(tree)
    if "" in items and any(type(item) is Null and not item for item in items):
        raise InvalidInput(f"{key}: an item is empty, or starts with # or &. Put it in quotes.")
    return [_text(item, key) for item in items]


def _text(tree: Tree, key: str) -> str:
    if isinstance(tree, str):
        return str(tree)
    if isinstance(tree, list):
        raise InvalidInput(
            f"{key}: there is a list where one value belongs. If it is text, put it in quotes."
        )
    name = next(iter(tree), "")
    raise InvalidInput(
        f"{key}: YAML takes the text at {quoted(name)} for a mapping, because of its braces or its colon. "
        "Put it in quotes."
    )
