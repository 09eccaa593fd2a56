"""Logs as JSON Lines on standard error, for processes that run unattended."""

import json
import logging
from datetime import UTC, datetime

from ground.model.credentials import without_secrets

OURS = ("ground", "ground_api", "ground_crawlers")


class _JsonFormatter(logging.Formatter):
    """Anything logged as `extra={"fields": {...}}` becomes keys of the line."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": without_secrets(record.getMessage()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = without_secrets(self.formatException(record.exc_info))
        return json.dumps(line)


def log_as_json() -> None:
    """Log as JSON from now on. Drivers' logs stay out, since we report their errors ourselves."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    for logger in map(logging.getLogger, OURS):
        logger.handlers = [handler]
        logger.setLevel(logging.INFO)
