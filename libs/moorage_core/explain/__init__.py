"""Says why jobs wait, from what the latest round left behind. It changes nothing that a round reads."""

from moorage_core.explain.listing import explain
from moorage_core.explain.report import queue_table, scheduling_report
from moorage_core.explain.why import explain_job

__all__ = ["explain", "explain_job", "queue_table", "scheduling_report"]
