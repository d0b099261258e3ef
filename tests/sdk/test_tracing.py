"""A job's trace continues the caller's."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.sdk.trace import TracerProvider

from moorage import Client, JobSpec
from tests.support.waiting import wait_until


def test_a_submit_joins_the_span_that_is_active_in_the_calling_thread(new_installation):
    exported = bytearray()

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            exported.extend(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }
        installation = new_installation().up("--no-executor", env=env)
        tracer = TracerProvider().get_tracer("notebook")
        with Client(home=installation.home) as client, tracer.start_as_current_span("experiment") as span:
            client.submit(JobSpec(["true"]))
        context = span.get_span_context()
        wait_until(lambda: context.span_id.to_bytes(8) in exported)
        assert context.trace_id.to_bytes(16) in exported
        collector.shutdown()
