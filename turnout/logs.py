import logging
import sys

import structlog

from turnout.redaction import redact


class _RedactingFormatter(structlog.stdlib.ProcessorFormatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def configure_logging(level: str, *, as_json: bool = False) -> None:
    """Send our own and the libraries' logs to stderr, with secrets redacted."""
    context: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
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
    handler.setFormatter(
        _RedactingFormatter(
            structlog.processors.JSONRenderer() if as_json else console, foreign_pre_chain=context
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("turnout", "activities", "api", "worker"):
        logging.getLogger(package).setLevel(level.upper())
    # Our interceptor logs each failed activity once, without the SDK's traceback.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
