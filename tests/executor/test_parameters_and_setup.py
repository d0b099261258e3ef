"""What a lease adds to a job's command and environment: parameters, a set-up and ports."""

import socket

import pytest

from moorage_executor.keeper import ports
from moorage_wire.executor_pb2 import Values
from moorage_wire.model_pb2 import CAUSE_EXITED, STDERR, JobSpec

AWKWARD = "$(echo no); 'a b' * {lr}"


def test_parameters_enter_arguments_and_variables_without_a_shell(shared):
    spec = JobSpec(
        command=["sh", "-c", 'printf "%s|" "$@" "$OUT" "$MOORAGE_PARAM_NOTE"', "sh", "{note}", "{other}"],
        env={"OUT": "run-{lr}"},
        array={"count": 1},
    )
    leases = shared.leases(spec, parameters={0: Values(values={"lr": "1e-4", "note": AWKWARD})})
    shared.send(leases=leases)
    assert shared.output(leases.job[0]) == f"{AWKWARD}|{{other}}|run-1e-4|{AWKWARD}|"


def test_the_simulated_executor_substitutes_too(plane, new_executor):
    new_executor("simulated", "--nodes", "1").start()
    programs = {0: Values(values={"program": "true"}), 1: Values(values={"program": "false"})}
    plane.send(leases=(leases := plane.leases(JobSpec(command=["{program}"]), jobs=2, parameters=programs)))
    assert [plane.end(job).exit_code for job in leases.job] == [0, 1]


def test_a_setup_shapes_the_environment_and_cannot_touch_the_arguments(shared):
    setup = "export GREETING='it'\\''s me'  # a comment\nset -- other words; shift\ncd /"
    job = shared.lease("sh", "-c", 'echo "$GREETING|$PWD|$1"', "sh", AWKWARD, setup=setup)
    assert shared.output(job) == f"it's me|/|{AWKWARD}\n"


def test_a_setup_can_source_what_bash_saved_with_export(shared):
    job = shared.lease("sh", "-c", 'echo "$SAVED"', setup='declare -x SAVED="kept"')
    assert shared.output(job) == "kept\n"


@pytest.mark.parametrize(("setup", "code"), [("false\ntrue", 1), ("exit 7", 7), ("exit 0", 1), ("if (", 2)])
def test_a_failing_setup_fails_the_job(shared, setup, code):
    job = shared.lease("echo", "ran", setup=setup)
    assert (shared.end(job)[:2], shared.output(job)) == ((CAUSE_EXITED, code), "")
    assert "set-up failed" in shared.output(job, stream=STDERR)
    assert "pop_var_context" not in shared.output(job, stream=STDERR)


def test_running_jobs_get_ports_that_are_free_and_distinct(shared):
    script = "echo $(env | sed -n 's/^PORT[0-9]*=//p'); exec sleep 600"
    jobs = [shared.shell(script, ports=400) for _ in range(2)]
    given = [int(port) for job in jobs for port in shared.first_line(job).split()]
    shared.stop(*jobs)
    assert len(set(given)) == 800
    socket.create_server(("127.0.0.1", given[0])).close()


def test_a_port_in_use_is_passed_over(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(ports, "PORTS", range(port, port + 1))
        assert ports.free_ports(1, promised=()) == []
    assert ports.free_ports(1, promised=()) == [port]
    assert ports.free_ports(1, promised=[port]) == []
