from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from moorage_wire.model_pb2 import JobSpec

TRACE, PARENT = "ab" * 16, "cd" * 8


@pytest.mark.parametrize("kind", ["host", "simulated"])
def test_a_traced_lease_gets_a_run_span(plane, new_executor, kind):
    exports = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            exports.append(ExportTraceServiceRequest.FromString(body))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        endpoint = f"http://127.0.0.1:{collector.server_port}"
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
            "OTEL_BSP_SCHEDULE_DELAY": "10",
            "no_proxy": "127.0.0.1",
        }
        new_executor(kind, env=env).start()
        leases = plane.leases(JobSpec(command=["true"]), jobs=2, traceparent={1: f"00-{TRACE}-{PARENT}-01"})
        plane.send(leases=leases)
        collector.handle_request()
    (span,) = exports[0].resource_spans[0].scope_spans[0].spans
    end = plane.end(leases.job[1])
    assert (span.name, span.trace_id.hex(), span.parent_span_id.hex()) == ("run", TRACE, PARENT)
    assert (span.start_time_unix_nano, span.end_time_unix_nano) == (
        end.started_us * 1000,
        end.ended_us * 1000,
    )
