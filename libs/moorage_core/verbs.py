"""The words for what may be done in a queue, and for the rights over a whole installation."""

from moorage_wire import model_pb2 as model

VERB_NAMES: dict[int, str] = {
    verb: name.removeprefix("VERB_").lower() for name, verb in model.Verb.items() if verb
}
RIGHT_NAMES: dict[int, str] = {
    right: name.removeprefix("RIGHT_").lower() for name, right in model.Right.items() if right
}
ALL_RIGHTS = frozenset(RIGHT_NAMES)
