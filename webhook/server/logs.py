"""One JSON object a line, on stderr. A warning or error that names its `stage` is counted too."""

import json
import logging
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD},
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class ErrorCounter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if stage := getattr(record, "stage", None):
            from webhook.metrics import ERRORS  # not at the top, since the meter has no metrics and little memory

            ERRORS.labels(stage).inc()


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler, ErrorCounter(logging.WARNING)], force=True)
    logging.captureWarnings(True)
