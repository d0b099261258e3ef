"""From a policy's text to its rules."""

from moorage_core.policy.actions import read_actions, read_configurations
from moorage_core.policy.classes import read_classes
from moorage_core.policy.document import read_document
from moorage_core.policy.rules import Rules
from moorage_core.policy.tiers import read_tiers

_SECTIONS = ("actions", "configurations", "classes", "floating", "limits", "tiers")


def compile_policy(source: str, origin: str) -> Rules:
    """Raises InvalidInput, as "ORIGIN, line N: ...", for whatever it cannot honour."""
    policy = read_document(source, origin)
    if {"apiVersion", "data"} <= policy.mapping().keys():
        raise policy.refusal("this is a ConfigMap. Give only the policy, which is the text under its 'data'.")
    sections = policy.keys(_SECTIONS, unsupported=("metrics",))
    rules = Rules()
    read_actions(policy.required("actions"), rules)
    readers = {"configurations": read_configurations, "classes": read_classes}
    if "floating" in sections or "limits" in sections:
        # Not at the top: it shares the checks of `decide`, which imports this module and NumPy.
        from moorage_core.policy import quotas

        readers |= {"floating": quotas.read_floating, "limits": quotas.read_limits}
    # Plugins come last, so that they see all the rest.
    for key, read in (readers | {"tiers": read_tiers}).items():
        if key in sections:
            read(sections[key], rules)
    return rules
