"""One real job, as the telemetry of a whole installation shows it."""

import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tests.metrics.scraping import scrape
from tests.support.installation import Installation
from tests.support.waiting import wait_until

JOURNEY = {
    ("moorage-api", "submit"),
    ("moorage-scheduler", "admit"),
    ("moorage-executor-api", "lease"),
    ("moorage-executor", "run"),
    ("moorage-ingester", "ingest"),
}


class Collector(ThreadingHTTPServer):
    """Receives OTLP over HTTP on loopback."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Export)
        self.spans: dict[tuple[str, str], Span] = {}


class _Export(BaseHTTPRequestHandler):
    server: Collector

    def do_POST(self) -> None:
        request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        for group in request.resource_spans:
            service = {each.key: each.value.string_value for each in group.resource.attributes}[
                "service.name"
            ]
            for scope in group.scope_spans:
                self.server.spans |= {(service, span.name): span for span in scope.spans}
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture(scope="module")
def collector() -> Iterator[Collector]:
    with Collector() as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        yield collector
        collector.shutdown()


@pytest.fixture(scope="module")
def after_one_job(collector) -> Iterator[Installation]:
    endpoint = f"http://127.0.0.1:{collector.server_port}"
    with Installation() as installation:
        installation.up(
            "--cpu", "2", env={"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_BSP_SCHEDULE_DELAY": "50"}
        )
        # Counters count from the moment at which the service has first read the log.
        wait_until(lambda: series_of(installation))
        installation.cli("run", "--", "true")
        yield installation


def series_of(installation: Installation):
    address = urlsplit(installation.json("status")["endpoints"]["metrics"]).netloc
    return scrape(address, installation.cli("token").stdout.strip())


def test_one_trace_follows_a_job_through_every_service(after_one_job, collector):
    wait_until(lambda: collector.spans.keys() >= JOURNEY)

    submit = collector.spans["moorage-api", "submit"]
    others = [collector.spans[step] for step in JOURNEY if step != ("moorage-api", "submit")]
    assert {span.trace_id for span in others} == {submit.trace_id}
    assert {span.parent_span_id for span in others} <= {span.span_id for span in collector.spans.values()}


def test_the_series_count_the_job_and_its_round(after_one_job):
    def settled():
        series = series_of(after_one_job)
        return series["moorage_job_run_seconds_count",] and series["moorage_round_seconds_count",] and series

    series = wait_until(settled)
    assert series["moorage_jobs_ended_total", "default", "succeeded"] == 1
    assert series["moorage_capacity", "cpu"] == 2
    assert series["moorage_commit_seconds_count",] > 0
