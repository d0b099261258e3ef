"""From a job file's text to specs in an order that can be submitted."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from moorage import Gang, InvalidInput, JobSpec, Submission, Unavailable
from moorage.batches import Batch
from moorage_cli.job_files.command_lines import split_command
from moorage_cli.job_files.reading import read_job_file
from moorage_cli.job_files.text_tree import read_tree
from moorage_cli.job_files.values import value_of
from moorage_cli.job_settings import SETTINGS
from moorage_core import limits
from moorage_core.admission import prepare


def read(text):
    file = read_job_file(text, "f.yaml")
    with file.blamed():
        Batch(file.specs)
    return file.specs


def test_every_field_of_a_spec_can_be_set_in_text():
    assert {*SETTINGS, "command"} == set(JobSpec.__dataclass_fields__)


def test_the_manuals_pipeline_is_admitted():
    manual = (Path(__file__).parents[2] / "docs" / "job-files.md").read_text()
    specs = read(re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)[0])
    [request] = Batch(specs).parts
    assert memoryview(prepare(request.specs).count).cast("I").tolist() == [1, 20, 1, 4, 1]


def test_yamls_traps_change_no_argument():
    words = ["no", "1e-4", "1:30", "007", "~", "null", "0x1F", "1.10", "2001-01-01", "="]
    flow, block = f"command: [{', '.join(words)}]", "command:\n" + "".join(f"- {word}\n" for word in words)
    assert read(flow) == read(block) == read(f"command: {' '.join(words)}") == [JobSpec(words)]
    [spec] = read("command: x\nname: no\nenv: {A: no, B: 007, C: ~, D: , on: 1e-4}\ngrid: {n: [007, 1.10]}")
    assert (spec.name, spec.grid) == ("no", {"n": ["007", "1.10"]})
    assert spec.env == {"A": "no", "B": "007", "C": "~", "D": "", "on": "1e-4"}


def test_json_is_read_as_python_writes_it():
    job = {"command": ["echo", "🎨 \\ud83c\\udfa8", 1.5], "retries": 2.0, "hold": True, "memory": None}
    assert read(json.dumps(job, indent="\t")) == [
        JobSpec(["echo", "🎨 \\ud83c\\udfa8", "1.5"], retries=2, hold=True)
    ]


def test_jobs_take_defaults_and_anchors_and_members_take_their_jobs_keys():
    a, b = read("""
        x-gpu: &gpu {gpus: 1, time: 1h}
        defaults: {command: run, memory: 1Gi, env: {A: 1, B: 2}}
        jobs:
          a: {<<: *gpu, time: 2h, memory: , env: {B: 3}}
          b: {after_ok: a, members: [{cpu: 8}, {nodes: 2, command: work}]}
    """)
    assert a == JobSpec(["run"], name="a", gpus="1", time_limit=7200, env={"A": "1", "B": "3"})
    shared = {"name": "b", "memory": "1Gi", "env": {"A": "1", "B": "2"}, "after_ok": ["a"]}
    assert b == Gang([JobSpec(["run"], cpu="8", **shared), JobSpec(["work"], nodes=2, **shared)])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("command: a\nmemroy: 1Gi", "line 2: unknown key 'memroy'. Did you mean 'memory'"),
        ("command: a\ncpu: 1\ncpu: 2", "line 3: 'cpu' is on line 2 too"),
        ("command: a\ntime: 1h\ntime_limit: 2h", "line 3: time_limit means the same as time"),
        ("command: a\ntime: 1:30", "line 2: time: '1:30' is not a duration"),
        ("command: a\nnodes: 0", "line 2: nodes: out of range"),
        ("grid: {seed: 1}\ncommand: a {sed}", r"line 2: command: \{sed\} is not a parameter"),
        ("command: [a, --lr, {lr}]", "line 1: command: .*Put it in quotes"),
        ("command: [a, --ids=1,2]", "new argument at the comma before '2'"),
        ("command: a\nenv: {GPUS: 0,1}", "line 2: YAML starts a new key at the comma before '1'"),
        ("command: a \\\n  --lr 1", "line 2: YAML joins '--lr 1' to the value that starts on line 1"),
        ("jobs:\n  a:\n    command: a\n      gpus 1", "line 4: YAML joins 'gpus 1'"),
        ("command: a\r\n\r\n  hold\r\n", "line 3: YAML joins 'hold'"),
        ("command:\n- a\n  - b", "line 3: YAML joins '- b'"),
        ("command: [a, b\n  c]", "line 2: YAML joins 'c]'"),
        ("command: a" + " b" * 50 + "\n  gpus:1", "line 2: YAML joins 'gpus:1'"),
        ("command: >\n  a\n  b\n  gpus: 1\ncpu: 1", "line 4: YAML joins 'gpus: 1'"),
        ("command: >\n  a\n  gpus: 1", "line 3: YAML joins 'gpus: 1'"),
        ("command: a\nenv:\n- A=1\n  - B=2", "line 4: YAML joins '- B=2'"),
        ("command: >\n  a \\\n  --lr 1", "line 1: command: YAML has joined the lines"),
        ("command:\n- a\n- #1", "an item is empty"),
        ("command:\n- a\n- &x y", "line 3: command: YAML drops '&x'"),
        ("command: echo é #1 b", "line 1: command: YAML drops the text"),
        ("command:\n- echo\n- issue #1", "line 3: command: YAML drops the text"),
        ("command:\n- a\n- !x y", "line 3: .*tag"),
        ("command: a > out", r"line 1: command: '>' .*\[sh, -c"),
        ("command: a\xa0b", "no-break space"),
        ("command: A=1 a", "Move it to 'env'"),
        ("queue: a\njobs:\n  a: {command: a}", "line 1: .*Move it under 'defaults'"),
        ("jobs:\n- {name: a, command: a}\n- {name: a, command: a}", "line 3: the job on line 2 is named 'a'"),
        ("jobs:\n  a: {command: a}\n  b:\n    cpu: 1", "line 3: this job has no 'command'"),
        ("jobs:\n  a: {command: a, after-ok: a}", "line 2: 'a' waits for itself"),
        ("jobs:\n  a: {command: a, after-ok: b}\n  b: {command: b, after-any: a}", "line 3: .*b -> a -> b"),
        ("command: a\n---\ncommand: b", "line 2: a second document"),
        ("command: " + "[" * 100, "nests more than"),
        ("# nothing", "no job here"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_its_line(text, words):
    with pytest.raises(InvalidInput, match=f"^f.yaml, (?=line ).*{words}"):
        read(text)


@pytest.mark.parametrize(
    "command",
    [
        ">\n  a --lr\n  1",
        ">-\n  a --lr 1\n",
        "|\n  a \\\n  --lr 1",
        '"a --lr\n  1"',
        "'a\n  --lr 1'",
        "[a,\n  --lr, 1]",
        "\n- a\n- --lr\n- 1",
        "\n  a --lr 1",
    ],
)
def test_a_command_may_take_several_lines(command):
    assert read(f"command: {command}\ncpu: 2") == [JobSpec(["a", "--lr", "1"], cpu="2")]


def test_a_script_and_what_pyyaml_wraps_are_read_whole():
    assert read("command:\n- sh\n- -c\n- |\n  cat <<E\n  gpus: 1\n  E\n")[0].command[2].count("\n") == 3
    words = [f"--option-{number}" for number in range(30)]
    assert read(yaml.dump({"command": " ".join(words)})) == [JobSpec(words)]


def test_a_failure_after_the_first_request_says_what_is_stored():
    batch = Batch([JobSpec(["true"], array=range(limits.JOBS_PER_REQUEST))] * 3)
    known, new = Submission(1, 5, True), Submission(20, 10, False)
    assert type(batch.failure(Unavailable("No answer."), 1, [known])) is Unavailable
    error = batch.failure(Unavailable("No answer."), 2, [known, new])
    assert re.search(r"stored 10 jobs, .* The next 1 specs may be .*cancel 20-29`", str(error))


@pytest.mark.parametrize(
    "line",
    ["a  b", "a 'b | c' \"d 'e'\"", r'a\ b "\$x \" \n" c#d', "a \\\n b''\"\" ''", "a='{print $1}' {lr} \\*"],
)
def test_a_string_is_split_as_a_shell_splits_it(line):
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {line}"], text=True).split("\0")[:-1]
    assert split_command(f"printf {line}\n")[1:] == words


@pytest.mark.parametrize("line", ["a|b", "a && b", 'a "$B"', "a `b`", "a\nb", "a *.txt", "a #b", "a 'b"])
def test_a_string_that_needs_a_shell_is_refused(line):
    with pytest.raises(InvalidInput, match=r"^command: "):
        split_command(line)


def test_a_long_chain_given_backwards_is_ordered_and_linked_across_requests():
    count = limits.SPECS_PER_REQUEST + 2
    chain = [JobSpec(["true"], name=f"n{n}", after_ok=f"n{n - 1}" if n else ()) for n in range(count)]
    batch = Batch(chain[::-1])
    stored = [Submission(100 + place, 1, False) for place in range(count)]
    batch.link_to_stored(1, stored[:-2])
    first, second = batch.parts
    assert [spec.name for spec in (*first.specs, *second.specs)] == [spec.name for spec in chain]
    assert (second.specs[0].after[0].job, second.specs[1].after[0].WhichOneof("parent")) == ("10099", "spec")
    assert batch.in_callers_order(stored) == stored[::-1]


def test_a_parent_must_be_one_spec_of_the_call():
    parent = JobSpec(["true"], name="twin")
    with pytest.raises(InvalidInput, match=r"^specs\[0\].after_ok: .*not in this call"):
        Batch([JobSpec(["true"], after_ok=parent)])
    for ambiguous in (parent, "twin"):
        with pytest.raises(InvalidInput, match=r"^specs\[2\].after_any: "):
            Batch([parent, parent, JobSpec(["true"], after_any=[ambiguous])])


def test_a_range_among_other_grid_values_is_expanded():
    assert value_of("grid", read_tree('a: [0..1, "x,y"]', "f"), "grid") == {"a": '0..1,"x,y"'}
