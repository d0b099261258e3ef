"""The services' own logs, on stderr: lines of text, or one JSON object a line."""

import logging
import sys
from datetime import UTC, datetime
from types import TracebackType
from typing import Literal

import msgspec

# What a record has beyond these came from `extra`.
_STANDARD = frozenset({*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"})


class JsonFormatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "service": self._service,
            "pid": record.process,
            "logger": record.name,
            "message": _encodable(record.getMessage()),
        }
        if record.args:
            entry["template"] = str(record.msg)
        if record.exc_info:
            entry["exception"] = _encodable(self.formatException(record.exc_info))
        entry |= {
            key: value for key, value in vars(record).items() if key not in _STANDARD and key not in entry
        }
        return msgspec.json.encode(entry, enc_hook=str).decode()


def start_logging(service: str, style: Literal["text", "json"], level: str) -> None:
    handler = logging.StreamHandler()
    if style == "json":
        handler.setFormatter(JsonFormatter(service))
        sys.excepthook = _log_crash
    else:
        handler.setFormatter(logging.Formatter(f"%(asctime)s %(levelname)s {service}: %(message)s"))
    wanted = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(level=wanted, handlers=[handler])
    logging.getLogger("grpclib").setLevel(max(wanted, logging.WARNING))
    logging.captureWarnings(True)


def _log_crash(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    logging.critical("Crashed", exc_info=(kind, error, trace))


def _encodable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()
