"""Logging for commands that a person is watching."""

import logging
from pathlib import Path

import structlog
from structlog.typing import EventDict

from preping_cli.output import tell

LOG_FILE = "preping.log"


def log_to_file(home: Path) -> None:
    """The file gets the detail. The terminal gets each kind of warning once, so that a wait is explained."""
    told: set[str] = set()

    def tell_once(logger: object, level: str, event: EventDict) -> EventDict:
        if level == "warning" and event["event"] not in told:
            told.add(event["event"])
            tell(f"{event['event']}: {event.get('cause', '')}", "yellow")
        return event

    # Libraries log a traceback for things such as noise from a tool server, which may hold its secrets.
    logging.getLogger().addHandler(logging.NullHandler())
    structlog.configure(
        processors=[
            tell_once,
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(ensure_ascii=False),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory((home / LOG_FILE).open("a", encoding="utf-8")),
    )
