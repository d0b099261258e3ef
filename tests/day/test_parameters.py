"""From what is typed or saved to a sweep's commands."""

import gzip

import pytest

from moorage import InvalidInput, JobSpec, read_parameters
from moorage.encoding import encode_one
from moorage_core.sweeps import parameters_of, substitute

ROWS = [{"lr": "1e-4", "seed": "007", "note": "a, b"}, {"lr": "0.10", "seed": "8", "note": "é"}]


def tasks(*command, **fields):
    array = encode_one(JobSpec(["echo", *command], **fields)).specs[0].array
    return [parameters_of(array, position) for position in range(array.count)]


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("1e-4,007,no, 1:30", ["1e-4", "007", "no", "1:30"]),
        ("0..10..5", ["0", "5", "10"]),
        ("1..-1", ["1", "0", "-1"]),
        ("09..11,x", ["09", "10", "11", "x"]),
        ('"1,2","","0..1",../a', ["1,2", "", "0..1", "../a"]),
        (range(6, 0, -3), ["6", "3"]),
        ([0.5, "0..1"], ["0.5", "0..1"]),
    ],
)
def test_a_grids_values_stay_as_typed(given, values):
    assert [task["x"] for task in tasks(grid={"x": given})] == values


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"grid": {"x": "a,b,"}}, "lacks a value"),
        ({"grid": {"x": "0.1..0.5"}}, "not a range of whole numbers"),
        ({"grid": {"x": "0..9..0"}}, "not a range of whole numbers"),
        ({"grid": {"x": range(10**30)}}, "too many"),
        ({"grid": {"x": "0..9999", "y": "0..9999"}}, "^grid: 100000000 tasks"),
        ({"grid": {"x": [None]}}, "^grid.x: expected a string"),
        ({"grid": {"a b": "1"}}, "misnamed"),
        ({"grid": {"x": "1"}, "array": range(2)}, "Leave the array out"),
        ({"params": [{"a": 1}, {"b": 1}]}, r"^params\[1\]"),
        ({"max_running": 2}, "^max_running: only an array"),
        ({"retry_on": "oom"}, "no retries"),
        ({"retries": 1, "retry_on": "memory"}, "Use exited, .*, or an exit code"),
    ],
)
def test_what_makes_no_sense_is_refused(fields, words):
    with pytest.raises(InvalidInput, match=words):
        tasks(**fields)


@pytest.mark.parametrize("typo", ["{sed}", "{SEED}", "{sede}", "{ seed }", "--x={random_state}", "a/{seeds}"])
def test_a_near_miss_of_a_parameter_is_refused(typo):
    with pytest.raises(InvalidInput, match=r"Did you mean \{seed\}"):
        tasks("{lr}", typo, grid={"lr": "1", "seed": "2"})


@pytest.mark.parametrize("text", ["{print}", "{print $1}", "${POINT}", "{}", "f'{x}'", "{ points }"])
def test_other_braces_are_left_alone(text):
    assert tasks("{point}", text, grid={"point": "1"}) == [{"point": "1"}]


def test_a_shells_variable_may_have_a_parameters_name():
    script = "lr={lr}; echo ${lr}"
    [values] = tasks(script, grid={"lr": "1e-4"})
    assert substitute(script, values) == "lr=1e-4; echo ${lr}"
    assert tasks("lr=$MOORAGE_PARAM_LR; echo ${lr} {x}", grid={"lr": "1"})


@pytest.mark.parametrize(
    ("word", "fields", "words"),
    [
        ("train --lr ${lr}", {}, r"\$\{lr\} is not filled in. Write \{lr\}"),
        ("{lr:.2f}", {}, "is not filled in"),
        ("Say {prompt}!", {}, "none of 'lr' is used"),
        ("{lr}", {"working_directory": "/runs/{lr}"}, "^working_directory: "),
        ("{lr}", {"setup": "module load x/{lr}"}, "^setup: .*MOORAGE_PARAM_LR"),
        ("{lr}", {"labels": {"rate": "{lr}"}}, "^labels: "),
        ("{lr}", {"image": "x:{lr}"}, "^image: "),
        ("{lr}", {"files": ["https://example.org/{lr}.bin"]}, "^files: "),
    ],
)
def test_a_parameter_that_would_not_be_filled_in_is_refused(word, fields, words):
    with pytest.raises(InvalidInput, match=words):
        tasks(word, grid={"lr": "1"}, **fields)


@pytest.mark.parametrize(
    "saved",
    [
        'lr,seed,note\n1e-4,007,"a, b"\n0.10,8,é',
        "\ufefflr;seed;note\r\n1e-4;007;a, b\r\n;;\r\n0.10;8;é\r\n",
        'Runs for May,,\n\n# two of them\nlr, seed, note,\n1e-4, 007, "a, b",\n0.10, 8, é,\n',
        ',lr,seed,note\n0,1e-4,007,"a, b"\n1,0.10,8,é\n',
        "lr\tseed\tnote\n1e-4\t007\ta, b\n0.10\t8\té\n",
        '{"lr": 1e-4, "seed": "007", "note": "a, b"}\r\n\r\n{"note": "\\u00e9", "lr": 0.10, "seed": 8}',
        '[\n {\n  "lr": 1e-4, "seed": "007", "note": "a, b"\n },\n {"lr": 0.10, "seed": 8, "note": "é"}\n]',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "plain").write_bytes(saved.encode())
    (tmp_path / "packed").write_bytes(gzip.compress(saved.encode()))
    assert read_parameters(tmp_path / "plain") == read_parameters(tmp_path / "packed") == ROWS


@pytest.mark.parametrize(
    ("saved", "rows"),
    [
        ("colour,n\n#ff0000,1\n", [{"colour": "#ff0000", "n": "1"}]),
        ("colour,n\n#ff0000,\n# no row\n# nor this,\n", [{"colour": "#ff0000", "n": ""}]),
        ('text,n\n"# Title",1\n', [{"text": "# Title", "n": "1"}]),
        (
            '" sep",text\r\n" ", " é ""a"" "\r\n a ,b\r\n',
            [{"sep": " ", "text": ' é "a" '}, {"sep": "a", "text": "b"}],
        ),
        ("colour\n#ff0000\n", [{"colour": "#ff0000"}]),
        ("batch size\na;b\nc|d\n", [{"batch_size": "a;b"}, {"batch_size": "c|d"}]),
    ],
)
def test_values_that_look_like_syntax_are_values(tmp_path, saved, rows):
    (tmp_path / "runs").write_text(saved)
    assert read_parameters(tmp_path / "runs") == rows


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ("lr;seed\n0,5;1\n", "line 2: '0,5' may have a decimal comma"),
        ("lr,seed\n0,5,1\n", "line 2: a value is in no named column"),
        ("lr\n0,5\n", "line 2: .* decimal comma"),
        ("lr,seed\n1,2\n3\n", "line 3: fewer values"),
        ("lr,seed\n1,2\nTotal,2\n", "line 3: 'Total' looks like a row of sums"),
        ('lr,seed\n"1,2\n', "Check its quotes"),
        ("lr,seed\n1,2\n# 3,4\n", "line 3: '# 3' may be a value or a comment"),
        ("lr\n1\n#2\n", "line 3: '#2' may be a value or a comment"),
        ("tag,n\n#a,\n", "line 2: '#a' may be a value or a comment"),
        ("lr,lr\n1,2\n", "appears twice"),
        ("0.1,2\n0.2,3\n", "no header"),
        ("prompt\nhello, world\nfoo, bar\n", "line 1: 'prompt' may be a title or the header"),
        ("lr (max)\nhigh\nlow\n", "line 1: .* may be a title or the header"),
        ("#lr,opt\nhigh,adam\nlow,sgd\n", "line 1: '#lr' may be a title or the header"),
        ('[{"a": 1}, {"a": 2}', "never closed"),
        ('{"a": 1}\n{"b": 1}\n', "line 2: only one of it and the first row has 'a'"),
        ('{"a": 1, "a": 2}\n', "given twice"),
        ('{"a": null}\n', "is null"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_line(tmp_path, saved, words):
    (tmp_path / "runs").write_text(saved)
    with pytest.raises(InvalidInput, match=words):
        read_parameters(tmp_path / "runs")
