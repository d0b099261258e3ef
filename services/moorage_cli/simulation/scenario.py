"""Reads a scenario file: nodes, queues, a policy, jobs and timed steps. See docs/simulate.md."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from moorage_cli.policy_source import read_policy
from moorage_cli.simulation.scenario_parts import read_jobs, read_nodes, read_queue
from moorage_cli.simulation.source import Source
from moorage_core.errors import InvalidInput
from moorage_core.policy.arguments import read_arguments
from moorage_core.policy.compile import compile_policy
from moorage_core.policy.document import Entry, read_document
from moorage_core.policy.shipped import SHIPPED
from moorage_core.references import DEFAULT_QUEUE
from moorage_core.simulator import control_plane
from moorage_core.simulator.control_plane import OPERATOR
from moorage_core.simulator.workload import NEVER, Fault, Incident, Workload
from moorage_core.state import State
from moorage_platform.data_files import read_text
from moorage_wire import model_pb2 as model
from moorage_wire.api_pb2 import ApplyPolicyRequest, CordonRequest
from moorage_wire.commands_pb2 import Command
from moorage_wire.health_pb2 import ReleaseNodesRequest

_SECTIONS = ("nodes", "queues", "policy", "jobs", "steps", "until")
_CORDONS = {"cordon": model.CORDON_CLOSED, "drain": model.CORDON_DRAINING, "uncordon": model.CORDON_NONE}
_ACTIONS = (
    "cancel",
    "lose",
    "restore",
    *_CORDONS,
    "break",
    "mend",
    "release",
    "queue",
    "delete-queue",
    "policy",
)


@dataclass
class _Times:
    at_us: int = 0
    until_us: int = NEVER


def read_scenario(path: Path) -> Source:
    return _Scenario(path).source()


class _Scenario:
    def __init__(self, path: Path) -> None:
        self._path, self._text = path, read_text(path)
        if not re.search(r"^\s*[^#\s]", self._text, re.MULTILINE):
            raise InvalidInput(f"{path} is empty. A scenario needs nodes and jobs.")
        try:
            self._document = replace(read_document(self._text, str(path)), name="the scenario")
        except InvalidInput as error:
            raise InvalidInput(re.sub(r"\b(the|a|A) policy\b", r"\1 scenario", str(error))) from None
        self._sections = self._document.keys(_SECTIONS)
        self._nodes = read_nodes(self._document.required("nodes"))

    def source(self) -> Source:
        sections = self._sections
        listed, steps = (sections[key].items() if key in sections else [] for key in ("queues", "steps"))
        queues = [(_place(entry), read_queue(entry)) for entry in listed]
        names = [queue.name for _, queue in queues]
        for index, entry in enumerate(listed):
            if names[index] in names[:index]:
                raise entry.refusal(f"queue {names[index]!r} is listed twice. Keep one.")
        later = [read_queue(step.mapping()["queue"]).name for step in steps if "queue" in step.mapping()]
        arrivals = read_jobs(self._document.required("jobs"), {DEFAULT_QUEUE, *names, *later})
        incidents = [self._incident(step, {arrival.name for arrival in arrivals}) for step in steps]
        until_us = _times(sections, "until").until_us
        if until_us < min(arrival.at_us for arrival in arrivals):
            raise sections["until"].refusal("until: no job has arrived by then. Give a later time.")
        workload = Workload(self._nodes, arrivals, queues, incidents, until_us)
        policy = self._policy(sections["policy"]) if "policy" in sections else None
        return Source(self._path.name, workload, policy=policy)

    def _policy(self, entry: Entry) -> ApplyPolicyRequest:
        if isinstance(entry.node, yaml.MappingNode):
            # In its own place on the page, so that its faults get the scenario's line numbers.
            start, end = entry.node.start_mark, entry.node.end_mark
            source = "\n" * start.line + " " * start.column + self._text[start.index : end.index]
            compile_policy(source, entry.origin)
            return ApplyPolicyRequest(source=source, origin=self._path.name)
        name = entry.text()
        with entry.blamed():
            policy = read_policy(name if name in SHIPPED else str(self._path.parent.absolute() / name))
        policy.rules()
        return ApplyPolicyRequest(source=policy.source, origin=name)

    def _incident(self, step: Entry, jobs: Collection[str]) -> Incident:
        entries = step.keys(("at", *_ACTIONS))
        step.required("at")
        actions = [entry for key, entry in entries.items() if key != "at"]
        if len(actions) != 1:
            raise step.refusal(f"a step does one thing. Give it one of: {', '.join(_ACTIONS)}.")
        [action], at_us = actions, _times(entries, "at").at_us
        if action.name in ("break", "mend"):
            return Incident(at_us, Fault(self._node(action), action.name == "break"), _place(step))
        if action.name != "cancel":
            return Incident(at_us, self._command(action), _place(step))
        action.check_among(action.text(), jobs, "job")
        return Incident(at_us, action.text(), _place(step))

    def _command(self, action: Entry) -> Callable[[State], Command]:
        match action.name:
            case "lose":
                executor = self._executor(action)
                return lambda state: control_plane.lose(state, executor)
            case "queue":
                queue = read_queue(action)
                return lambda state: control_plane.save_queue(state, queue)
            case "restore":
                command = control_plane.register(self._executor(action), self._nodes[action.text()])
            case "delete-queue":
                command = Command(actor=OPERATOR, delete_queue=model.Queue(name=action.text()))
            case "policy":
                command = control_plane.apply_policy(self._policy(action))
            case "release":
                command = Command(
                    actor=OPERATOR, release_nodes=ReleaseNodesRequest(nodes=[self._node(action)])
                )
            case _:
                request = CordonRequest(nodes=[self._node(action)], cordon=_CORDONS[action.name])
                command = Command(actor=OPERATOR, cordon=request)
        return lambda _: command

    def _node(self, action: Entry) -> str:
        action.check_among(action.text(), {node.name for own in self._nodes.values() for node in own}, "node")
        return action.text()

    def _executor(self, action: Entry) -> str:
        action.check_among(action.text(), self._nodes, "executor")
        return action.text()


def _times(entries: Mapping[str, Entry], key: str) -> _Times:
    return read_arguments(_Times, {key: entries[key]} if key in entries else {})


def _place(entry: Entry) -> str:
    return f"{entry.origin}, line {entry.line}"
