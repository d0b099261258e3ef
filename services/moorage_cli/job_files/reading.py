"""From a job file's keys to job specs, and from a complaint about a spec back to its line."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from moorage import Gang, InvalidInput, JobSpec, MoorageError, NotFound
from moorage.dependencies import CONDITIONS
from moorage_cli.job_files.text_tree import Block, Null, Tree, read_tree, refusal
from moorage_cli.job_files.values import FIELDS, value_of
from moorage_core.errors import quoted
from moorage_core.policy.document import nearest

if TYPE_CHECKING:
    from moorage_cli.job_files.armadactl import ArmadactlFile

_ARMADA_KEYS = frozenset({"jobsetid", "podspec", "podspecs"})
# A job adds to these, where it replaces every other default.
_MERGED = ("env", "resources", "labels")
_BLAME = re.compile(r"specs\[(\d+)\](?:\.specs\[(\d+)\])?\.?([\w.\[\]/-]*): (.*)", re.DOTALL)
# The api's names for fields, where they are not the SDK's.
_API_FIELDS = {
    "gpu": "gpus",
    "gang_size": "nodes",
    "gang_min": "min_nodes",
    "any_of": "affinity",
    "retry": "retries",
    "memory_factor": "grow_memory",
    "gang_rules": "on_member_failure",
}


def read_job_file(source: str, origin: str) -> "JobFile | ArmadactlFile":
    tree = read_tree(source, origin, [*FIELDS, "members"])
    if isinstance(tree, Block):
        jobs = tree.get("jobs")
        keys = [*tree, *(jobs[0] if jobs and isinstance(jobs, list) else ())]
        if any(str(key).lower().replace("_", "") in _ARMADA_KEYS for key in keys):
            # Here, because Kubernetes' messages take long to load.
            from moorage_cli.job_files.armadactl import ArmadactlFile

            return ArmadactlFile(tree, origin)
    return JobFile(tree, origin)


class JobFile:
    def __init__(self, tree: Tree, origin: str) -> None:
        self._origin = origin
        self._shared, self._jobs = self._parts(tree)
        self._for_steps: dict[str, Any] = {}
        defaults = self._settings(self._shared, {}, extra=())
        self._for_steps = {field: value for field, value in defaults.items() if field != "prepare"}
        for field in ("name", "key"):
            if field in defaults:
                raise self._refusal(self._shared, field, f"each job needs its own {field}. Move it to a job.")
        self._named: dict[str, Block] = {}
        self.specs = [self._spec(name, block, defaults) for name, block in self._jobs]

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives its line to a refusal of one of `specs`."""
        try:
            yield
        except MoorageError as error:
            if not (match := _BLAME.fullmatch(str(error))):
                raise
            job, path, words = self._jobs[int(match[1])][1], re.split(r"[.\[]", match[3]), match[4]
            members = job.get("members")
            inner = [members[int(match[2] or 0)]] if isinstance(members, list) else []
            inner = [job.get("prepare", "")] if path[0] == "prepare" and path[1:] else inner
            blocks = [block for block in (*inner, job, self._shared) if isinstance(block, Block)]
            line, key = _find_key(blocks, path, words)
            if isinstance(error, NotFound) and (unknown := re.search(r"no job '(.+?)'", words)):
                near = nearest(unknown[1], self._named)
                hint = f"Did you mean {near!r}?" if near else "Check the name."
                words = f"there is no job {quoted(unknown[1])}, in this file or before it. {hint}"
            raise type(error)(f"{self._origin}, line {line}: {key}: {words}") from None

    def _parts(self, tree: Tree) -> tuple[Block, list[tuple[str, Block]]]:
        """The defaults, and each job with the name under which it is listed, if any."""
        if isinstance(tree, list):
            return Block(1), self._listed(tree, 1)
        if not isinstance(tree, Block):
            raise refusal(
                self._origin, 1, "there is no job here. The shortest file is 'command: echo hello'."
            )
        for key in [key for key in tree if key.startswith("x-")]:  # A place for anchors, as in Compose.
            del tree[key]
        if "jobs" not in tree and "defaults" not in tree:
            return Block(1), [("", tree)]
        for key in tree:
            if key not in ("jobs", "defaults"):
                if key in FIELDS and "jobs" in tree:
                    raise self._refusal(tree, key, f"{key} is outside any job. Move it under 'defaults'.")
                raise self._unknown(tree, key, ("jobs", "defaults"))
        shared = self._mapping(tree.get("defaults") or Block(1), tree.lines.get("defaults", 1), "defaults")
        jobs, line = tree.get("jobs", ""), tree.lines.get("jobs", tree.line)
        if not isinstance(jobs, Block) or not jobs:
            return shared, self._listed(jobs, line)
        named = [(name, self._mapping(job, jobs.lines[name], quoted(name))) for name, job in jobs.items()]
        for name, block in named:
            block.line = jobs.lines[name]
        return shared, named

    def _listed(self, jobs: Tree, line: int) -> list[tuple[str, Block]]:
        if not jobs or not isinstance(jobs, list):
            raise refusal(self._origin, line, "there are no jobs. Under 'jobs', give each one by its name.")
        return [("", self._mapping(job, line, "each job")) for job in jobs]

    def _mapping(self, tree: Tree, line: int, what: str) -> Block:
        if type(tree) is Null:
            return Block(line)
        if not isinstance(tree, Block):
            raise refusal(self._origin, line, f"{what} must be a mapping. Write lines of 'key: value'.")
        return tree

    def _spec(self, name: str, block: Block, defaults: dict[str, Any]) -> JobSpec | Gang:
        settings = self._settings(block, defaults, extra=("members",))
        if name and settings.setdefault("name", name) != name:
            raise self._refusal(block, "name", f"the job is listed as {quoted(name)}. Leave its name out.")
        if name := settings.get("name", ""):
            if name in self._named:
                problem = f"the job on line {self._named[name].line} is named {quoted(name)} too. Rename one."
                raise self._refusal(block, "name", problem)
            self._named[name] = block
            for field in CONDITIONS:
                if name in settings.get(field, ()):
                    problem = f"{quoted(name)} waits for itself, which is a cycle. Remove the dependency."
                    raise refusal(self._origin, _find_key([block, self._shared], [field], "")[0], problem)
        if "members" not in block:
            return self._job(block, settings)
        members = block["members"]
        if not members or not isinstance(members, list):
            raise self._refusal(block, "members", "members must be a list. Start each with '- '.")
        if "nodes" in block:
            raise self._refusal(block, "nodes", "each of the members has its own nodes. Move it there.")
        blocks = [self._mapping(member, block.lines["members"], "each member") for member in members]
        return Gang([self._job(one, self._settings(one, settings, extra=())) for one in blocks])

    def _job(self, block: Block, settings: dict[str, Any]) -> JobSpec:
        if not settings.get("command"):
            raise refusal(self._origin, block.line, "this job has no 'command'. Add one.")
        return JobSpec(**settings)

    def _settings(self, block: Block, inherited: dict[str, Any], extra: Collection[str]) -> dict[str, Any]:
        """JobSpec's fields. The caller sees to the keys in `extra`."""
        settings, keys = inherited.copy(), dict[str, str]()
        for key, tree in block.items():
            if (field := FIELDS.get(key)) is None:
                if key in extra:
                    continue
                raise self._unknown(block, key, [*FIELDS, *extra, "jobs", "defaults"])
            if field in keys:
                raise self._refusal(block, key, f"{key} means the same as {keys[field]}. Keep one of them.")
            keys[field] = key
            if field == "prepare" and isinstance(tree, Block):
                settings[field] = self._job(tree, self._settings(tree, self._for_steps, extra=()))
                continue
            try:
                value = value_of(field, tree, key)
            except InvalidInput as error:
                raise self._refusal(block, key, str(error)) from None
            if value is None:
                settings.pop(field, None)
            else:
                settings[field] = (
                    inherited[field] | value if field in _MERGED and field in inherited else value
                )
        return settings

    def _unknown(self, block: Block, key: str, known: Collection[str]) -> InvalidInput:
        near = nearest(key, [other for other in known if other != key])
        hint = f"Did you mean {near!r}?" if near else "`moorage submit --help` shows the form."
        if key in known:
            hint = "It belongs at the top of the file: check the indentation."
        return self._refusal(block, key, f"unknown key {quoted(key)}. {hint}")

    def _refusal(self, block: Block, key: str, problem: str) -> InvalidInput:
        return refusal(self._origin, block.lines.get(key, block.line), problem)


def _find_key(blocks: list[Block], path: list[str], words: str) -> tuple[int, str]:
    """The line and the key that gave a field, such as resources.cpu. The innermost block comes first."""
    fields = [_API_FIELDS.get(part, part.removesuffix("_seconds")) for part in reversed(path)]
    if "after" in fields:
        # The api does not say which condition, but it names the job.
        for block in blocks:
            for key, tree in block.items():
                parents = tree if isinstance(tree, list) else [tree]
                if FIELDS.get(key) in CONDITIONS and any(repr(parent) in words for parent in parents):
                    return block.lines[key], key
    for field in fields:
        for block in blocks:
            for key in block:
                if FIELDS.get(key) == field:
                    return block.lines[key], key
    return blocks[0].line, ".".join(path)
