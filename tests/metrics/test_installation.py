"""One real job, as the telemetry of a whole installation shows it."""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import pytest
import yaml

from moorage import Client, InvalidInput, JobSpec
from tests.metrics.collector import Collector, collecting
from tests.metrics.scraping import scrape
from tests.support.installation import Installation
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
JOURNEY = {
    ("moorage-api", "submit"),
    ("moorage-scheduler", "admit"),
    ("moorage-scheduler", "commit"),
    ("moorage-scheduler", "round"),
    ("moorage-executor-api", "lease"),
    ("moorage-executor", "run"),
    ("moorage-ingester", "ingest"),
}


@pytest.fixture(scope="module")
def collector() -> Iterator[Collector]:
    with collecting() as collector:
        yield collector


@pytest.fixture(scope="module")
def after_one_job(collector) -> Iterator[Installation]:
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_BSP_SCHEDULE_DELAY": "50",
        "MOORAGE_LOG_FORMAT": "json",
    }
    with Installation() as installation:
        installation.up("--cpu", "2", env=env)
        # Counters count from the moment at which the service has first read the log.
        wait_until(lambda: series_of(installation))
        installation.cli("run", "--", "true")
        yield installation


def series_of(installation: Installation):
    address = urlsplit(installation.json("status")["endpoints"]["metrics"]).netloc
    return scrape(address, installation.cli("token").stdout.strip())


def whole_trace(collector: Collector, job: int):
    wait_until(lambda: {(service, span.name) for service, span in collector.trace_of(job)} >= JOURNEY)
    return collector.trace_of(job)


def test_one_trace_follows_a_job_through_every_service(after_one_job, collector):
    trace = whole_trace(collector, 1)

    names = {span.span_id: span.name for _, span in trace}
    assert {span.name: names.get(span.parent_span_id) for _, span in trace} == {
        "submit": None,
        "admit": "submit",
        "commit": "admit",
        "round": "submit",
        "lease": "submit",
        "run": "lease",
        "ingest": "submit",
    }
    # The earliest of each, since a command that is answered slowly is sent again.
    starts = [
        min(span.start_time_unix_nano for _, span in trace if span.name == name)
        for name in ("submit", "admit", "round", "commit", "run")
    ]
    assert starts == sorted(starts)


def test_the_series_count_the_job_and_its_round(after_one_job):
    def settled():
        series = series_of(after_one_job)
        return series["moorage_job_run_seconds_count",] and series["moorage_round_seconds_count",] and series

    series = wait_until(settled)
    assert series["moorage_jobs_ended_total", "default", "succeeded"] == 1
    assert series["moorage_capacity", "cpu"] == 2
    assert series["moorage_commit_seconds_count",] > 0


def test_a_job_that_waits_has_the_round_that_placed_it_and_a_batch_has_few_spans(after_one_job, collector):
    with Client(home=after_one_job.home) as client:
        batch = client.submit(JobSpec(["true"], hold=True, cpu="10m", memory="16Mi", array=range(40)))
        client.release(batch)
        assert client.wait(batch).ok
    first = batch.jobs[0]
    wait_until(lambda: sum(span.name == "run" for _, span in collector.trace_of(first)) >= 16)

    trace = [span for _, span in whole_trace(collector, first)]
    assert [sum(span.name == name for span in trace) for name in ("lease", "run")] == [16, 16]
    admit, placing = (next(span for span in trace if span.name == name) for name in ("admit", "round"))
    assert placing.start_time_unix_nano > admit.end_time_unix_nano


def test_the_leader_says_what_a_waiting_queue_deserves(after_one_job):
    with Client(home=after_one_job.home) as client:
        for name, weight in (("small", 1), ("large", 3)):
            client.create_queue(name, weight=weight)
        specs = [
            JobSpec(["sleep", "600"], queue=name, cpu="500m", memory="16Mi", array=range(9))
            for name in ("small", "large")
        ]
        submitted = client.submit_many(specs)
        address = urlsplit(after_one_job.json("status")["endpoints"]["metrics"]).netloc
        token = after_one_job.cli("token").stdout.strip()
        key = "moorage_queue_deserved_share_ratio"
        series = wait_until(lambda: (key, "small") in (found := scrape(address, token)) and found)
        client.cancel(*submitted)

    assert (series[key, "small"], series[key, "large"]) == pytest.approx((0.25, 0.75))


def test_a_profile_shows_what_a_service_is_busy_with(after_one_job):
    done = threading.Event()
    with Client(home=after_one_job.home) as client:

        def keep_busy():
            while not done.is_set():
                client.check([JobSpec(["true"], cpu=f"{n + 1}m") for n in range(500)])

        (busy := threading.Thread(target=keep_busy)).start()
        try:
            wait_until(
                lambda: any("admission" in stack for stack in client.profile("api", seconds=0.3)[0].stacks)
            )
        finally:
            done.set()
            busy.join()
        for service, seconds in (("nats", 1), ("api", 31)):
            with pytest.raises(InvalidInput):
                client.profile(service, seconds=seconds)

    (leader,) = after_one_job.json("profile", "scheduler", "--seconds", "0.1")
    assert leader["leading"] and leader["instance"].endswith(f"/{after_one_job.pid('scheduler')}")


def test_every_line_of_every_log_is_json(after_one_job):
    services = ("api", "scheduler", "executor-api", "ingester", "metrics", "executor")
    logs = [file for file in after_one_job.home.glob("logs/*.log") if file.stem in services]
    entries = [json.loads(line) for file in logs for line in file.read_text().splitlines()]

    leading = next(entry for entry in entries if entry["message"].startswith("Leading"))
    assert (leading["service"], leading["level"], leading["epoch"]) == ("scheduler", "info", 1)


def test_the_example_consumer_goes_on_where_it_stopped(after_one_job, tmp_path):
    def consume() -> list[tuple[int, int]]:
        command = [sys.executable, ROOT / "ops" / "example_consumer.py", tmp_path / "cursor", "--until-idle"]
        lines = subprocess.check_output(command, env=after_one_job.env, text=True).splitlines()
        return [(entry["job"], entry["exit_code"]) for entry in map(json.loads, lines)]

    with Client(home=after_one_job.home) as client:
        for code in (3, 4):
            job = client.submit(JobSpec(["sh", "-c", f"exit {code}"]))
            assert consume() == [(job.first, code)]
        seen = [msgspec.to_builtins(event) for event in client.events()]

    schema = yaml.safe_load((ROOT / "docs" / "asyncapi.yaml").read_text())["components"]["schemas"]["Record"]
    assert {record["type"] for record in seen} <= {
        one["const"] for one in schema["properties"]["type"]["oneOf"]
    }
    assert all(set(schema["required"]) <= record.keys() <= schema["properties"].keys() for record in seen)
