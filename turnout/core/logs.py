import logging
import sys

import structlog
from structlog.typing import EventDict

from turnout.core.redaction import redact_payload


def _redacted(logger: object, method: str, entry: EventDict) -> EventDict:
    """Before rendering: JSON's escapes would hide a secret, and a mask could swallow a closing quote."""
    plain = {
        name: value if isinstance(value, int | float | dict | list | None) else str(value)
        for name, value in entry.items()
    }
    return dict(redact_payload(plain))


def _ids_in_trouble(logger: object, method: str, entry: EventDict) -> EventDict:
    """On a terminal, only warnings and errors show the ids, which would clutter the other lines."""
    return entry if method == "info" else structlog.contextvars.merge_contextvars(logger, method, entry)


def configure_logging(level: str, *, as_json: bool = False) -> None:
    """Send our own and the libraries' logs to stderr, with secrets redacted."""
    context: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars if as_json else _ids_in_trouble,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper("iso" if as_json else "%H:%M:%S", utc=as_json),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *context,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    console = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    handler = logging.StreamHandler(sys.stderr)
    formatter = structlog.stdlib.ProcessorFormatter
    renderer = structlog.processors.JSONRenderer() if as_json else console
    handler.setFormatter(
        formatter(
            processors=[formatter.remove_processors_meta, _redacted, renderer], foreign_pre_chain=context
        )
    )
    logging.captureWarnings(True)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("turnout", "activities", "api", "worker"):
        logging.getLogger(package).setLevel(level.upper())
    # Our interceptor logs each failed activity once, without the SDK's traceback.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
