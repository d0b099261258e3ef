"""What a plugin is written against, built in or not. See docs/policy.md."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from moorage_core.errors import InvalidInput
from moorage_core.policy.arguments import Foreign, argument
from moorage_core.policy.rules import LineOrder, Rules

__all__ = ["LARGEST_WEIGHT", "InvalidInput", "LineOrder", "Plugin", "Rules", "argument"]

# Of a resource's weight and a node's cost, either way. The round sums them in one integer.
LARGEST_WEIGHT = 10_000


class Plugin(ABC):
    """A dataclass whose fields, each with a default, are the plugin's arguments."""

    FOREIGN: ClassVar[Foreign] = {}
    # Switches that cannot be false for this plugin, each with the reason.
    ALWAYS_ON: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def configure(self, rules: Rules) -> None:
        """Adds to `rules`, after the plugins listed before it. Raise InvalidInput to refuse the policy."""
