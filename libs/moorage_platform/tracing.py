"""Spans that follow a job across the services, linked by W3C traceparent strings.

Without an OTLP endpoint in the environment, OpenTelemetry is not even imported.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

# Only the first jobs of a request get spans of their own, which keeps large batches cheap.
TRACED_JOBS_PER_REQUEST = 16

Attributes = Mapping[str, str | int | float | bool]


class Tracing:
    def __init__(self, service: str) -> None:
        endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
        self._tracer = _otlp_tracer(service) if any(map(os.environ.get, endpoints)) else None

    @contextmanager
    def span(self, name: str, parent: str, attributes: Attributes) -> Iterator[str]:
        """Times the block, under `parent` or as a new trace. Yields the traceparent for its children."""
        if self._tracer is None:
            yield parent
            return
        with _start(self._tracer, name, parent, None, attributes) as span:
            yield _traceparent(span)

    def record(self, name: str, parent: str, start_us: int, end_us: int, attributes: Attributes) -> str:
        """Adds a finished span to the trace of `parent`, if any. Returns the traceparent for its children."""
        if self._tracer is None or not parent:
            return parent
        span = _start(self._tracer, name, parent, start_us * 1000, attributes)
        span.end(end_us * 1000)
        return _traceparent(span)


def _otlp_tracer(service: str) -> "Tracer":
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=Resource.create({"service.name": f"moorage-{service}"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("moorage")


def _start(tracer: "Tracer", name: str, parent: str, start_ns: int | None, attributes: Attributes) -> "Span":
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    context = TraceContextTextMapPropagator().extract({"traceparent": parent})
    return tracer.start_span(name, context, attributes=attributes, start_time=start_ns)


def _traceparent(span: "Span") -> str:
    context = span.get_span_context()
    if not context.trace_flags.sampled:
        return ""
    return f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"
