"""Spans that follow a job across the services, linked by W3C traceparent strings.

Without an OTLP endpoint in the environment, OpenTelemetry is not even imported.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

# Only the first jobs of a request get spans of their own, which keeps large batches cheap.
TRACED_JOBS_PER_REQUEST = 16
_BURST_SECONDS = 10

Attributes = Mapping[str, str | int | float | bool]


class Tracing:
    def __init__(self, service: str, traces_per_second: float = 0.0) -> None:
        """The rate is for the service that begins traces. The others only go on with those."""
        self._rate = traces_per_second
        self._allowance = self._burst = (
            max(1.0, _BURST_SECONDS * traces_per_second) if traces_per_second else 0.0
        )
        self._counted_at = time.monotonic()
        endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
        self._tracer = _otlp_tracer(service) if any(map(os.environ.get, endpoints)) else None

    @property
    def is_on(self) -> bool:
        return self._tracer is not None

    @contextmanager
    def span(self, name: str, parent: str, attributes: Attributes) -> Iterator[str]:
        """Times the block, under `parent` or as a new trace. Yields the traceparent for its children.

        Past the rate it yields none, so a storm of small requests is as cheap as one batch.
        """
        now = time.monotonic()
        self._allowance = min(self._burst, self._allowance + (now - self._counted_at) * self._rate)
        self._counted_at = now
        if self._allowance < 1:
            yield ""
        elif self._tracer is None:
            self._allowance -= bool(parent)
            yield parent
        else:
            with _start(self._tracer, name, parent, None, attributes) as span:
                traceparent = _traceparent(span)
                self._allowance -= bool(traceparent)
                yield traceparent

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
