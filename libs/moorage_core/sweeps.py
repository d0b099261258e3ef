"""A sweep's tasks: how many there are, each one's parameters, and how those enter its command."""

import math
import re
from collections.abc import Mapping

from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_wire import model_pb2 as model

_NAME = r"[A-Za-z_][A-Za-z0-9_]{0,63}"
# After a dollar, braces are a shell's.
PLACEHOLDER = re.compile(rf"(?<!\$)\{{({_NAME})\}}")


def task_count(array: model.Array) -> int:
    if not array.grid and not array.table:
        return array.count
    return math.prod(map(_length, [*array.table[:1], *array.grid]))


def parameters_of(array: model.Array, member: int) -> dict[str, str]:
    """For the task at this position, from 0."""
    from_grid = []
    for parameter in reversed(array.grid):
        member, index = divmod(member, _length(parameter))
        from_grid.append((parameter.name, _value(parameter, index)))
    return {column.name: _value(column, member) for column in array.table} | dict(reversed(from_grid))


def substitute(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so that a value is never read as a placeholder. Other braces stay as they are."""
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text) if "{" in text else text


def check_array(array: model.Array) -> int:
    """Returns the number of tasks."""
    parameters = [*array.table, *array.grid]
    if len(parameters) > limits.PARAMETERS:
        raise LimitExceeded(
            f"array: {len(parameters)} parameters is too many. The most is {limits.PARAMETERS}."
        )
    names = [parameter.name.upper() for parameter in parameters]
    for parameter in parameters:
        field = f"array: parameter {quoted(parameter.name)}"
        if not re.fullmatch(_NAME, parameter.name):
            raise InvalidInput(
                f"{field} is misnamed. Use up to 64 letters, digits and _, with no digit first."
            )
        if names.count(parameter.name.upper()) > 1:
            raise InvalidInput(f"{field} is given twice. Keep one.")
        if bool(parameter.values) == bool(parameter.count):
            raise InvalidInput(f"{field} needs either values or a range. Give one of them.")
        if any("\0" in value or len(value) > limits.PARAMETER_LENGTH for value in parameter.values):
            raise InvalidInput(
                f"{field} has a value with a NUL, or over {limits.PARAMETER_LENGTH} characters."
            )
    if len(set(map(_length, array.table))) > 1:
        raise InvalidInput("array: the table's columns differ in length. Give each row every value.")
    count = task_count(array)
    if array.count not in (0, count):
        raise InvalidInput(
            f"array: its parameters make {count} tasks, not {array.count}. Leave the count out."
        )
    if not 0 < count <= limits.JOBS_PER_REQUEST:
        raise InvalidInput(f"array: {count} tasks is out of range. Give 1 to {limits.JOBS_PER_REQUEST}.")
    return count


def _length(parameter: model.Parameter) -> int:
    return len(parameter.values) or parameter.count


def _value(parameter: model.Parameter, index: int) -> str:
    return (
        parameter.values[index] if parameter.values else str(parameter.first + index * (parameter.step or 1))
    )
