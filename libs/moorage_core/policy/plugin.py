"""What a plugin is written against, built in or not. See docs/policy.md."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from moorage_core.errors import InvalidInput
from moorage_core.policy.arguments import Foreign, argument
from moorage_core.policy.rules import LineOrder, Rules

__all__ = ["InvalidInput", "LineOrder", "Plugin", "Rules", "argument"]


class Plugin(ABC):
    """A dataclass whose fields, each with a default, are the plugin's arguments."""

    FOREIGN: ClassVar[Foreign] = {}
    # Switches that cannot be false for this plugin, each with the reason.
    ALWAYS_ON: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def configure(self, rules: Rules) -> None:
        """Adds to `rules`, after the plugins listed before it. Raise InvalidInput to refuse the policy."""
