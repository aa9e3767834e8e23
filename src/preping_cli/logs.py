"""JSON logs: to a file for a command that a person is watching, and to standard error for a service."""

import logging
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import structlog
from structlog.typing import EventDict, Processor

from preping_cli.output import tell

LOG_FILE = "preping.log"


class _Logger(structlog.WriteLogger):
    def msg(self, message: str) -> None:
        with suppress(OSError):  # A full disk costs the line, and not the work that it tells of.
            super().msg(message)

    debug = info = warning = error = critical = exception = msg


def log_to_file(home: Path) -> None:
    """The file gets the detail. The terminal gets each kind of warning once, so that a wait is explained."""
    try:
        _configure((home / LOG_FILE).open("a", encoding="utf-8"), _telling_once())
    except OSError:
        log_warnings()


def log_warnings() -> None:
    """For a command that has to work even where PREPING_HOME does not."""
    _configure(Path(os.devnull).open("w", encoding="utf-8"), _telling_once())  # noqa: SIM115


def log_to_stderr() -> None:
    _configure(sys.stderr)


def _telling_once() -> Processor:
    told: set[str] = set()

    def tell_once(logger: object, level: str, event: EventDict) -> EventDict:
        if level == "warning" and event["event"] not in told:
            told.add(event["event"])
            tell(f"{event['event']}: {event.get('cause', '')}", "yellow")
        return event

    return tell_once


def _configure(file: TextIO, *first: Processor) -> None:
    # Libraries log a traceback for things such as noise from a tool server, which may hold its secrets.
    logging.getLogger().addHandler(logging.NullHandler())
    structlog.configure(
        processors=[
            *first,
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: _Logger(file),
    )
