"""The policies that come with Moorage, each a file in this package."""

from functools import cache
from importlib.resources import files

from moorage_core.errors import InvalidInput, quoted

SHIPPED = ("default", "fcfs", "easy", "responsive", "best-fit", "dense")


@cache
def shipped(name: str) -> str:
    if name not in SHIPPED:
        raise InvalidInput(f"There is no shipped policy {quoted(name)}. Use one of: {', '.join(SHIPPED)}.")
    return files(__name__).joinpath(f"{name}.yaml").read_text("utf-8")
