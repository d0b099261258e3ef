"""The words for what may be done in a queue, and for the rights over a whole installation."""

from collections.abc import Collection

from moorage_wire import model_pb2 as model

VERB_NAMES: dict[int, str] = {
    verb: name.removeprefix("VERB_").lower() for name, verb in model.Verb.items() if verb
}
RIGHT_NAMES: dict[int, str] = {
    right: name.removeprefix("RIGHT_").lower() for name, right in model.Right.items() if right
}
ALL_RIGHTS = frozenset(RIGHT_NAMES)

# On stored tokens, so that people and scanners know one when they see it.
TOKEN_PREFIX = "moorage_"


def describe_rights(rights: Collection[int]) -> str:
    return "admin" if ALL_RIGHTS.issubset(rights) else ", ".join(RIGHT_NAMES[one] for one in sorted(rights))


def describe_access(access: model.Access) -> str:
    return "; ".join(
        ", ".join(one.user or f"group {one.group}" for one in permission.subjects)
        + f" may {', '.join(VERB_NAMES[verb] for verb in permission.verbs)}"
        for permission in access.permissions
        if permission.subjects and permission.verbs
    )
