"""One JSON object a line on standard error, from our code and the libraries' alike."""

import logging
import time

import structlog

log = structlog.stdlib.get_logger("remora")
connection_log = logging.getLogger("remora.connections")

NOISY = (connection_log.name, "asyncio", "uvicorn.error")  # A client can make these speak at will.
REPEAT_AFTER_S = 10  # Ours.


class RateLimit(logging.Filter):
    """Lets each line of code of the `NOISY` loggers say the same kind of thing only now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at_s: dict[tuple[object, ...], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name not in NOISY:
            return True
        kind, now_s = (record.pathname, record.lineno, record.exc_info and record.exc_info[0]), time.monotonic()
        if due := kind not in self._said_at_s or now_s > self._said_at_s[kind] + REPEAT_AFTER_S:
            self._said_at_s[kind] = now_s
        return due


def configure_logs(level: str) -> None:
    stamps: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.addFilter(RateLimit())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=structlog.processors.JSONRenderer(), foreign_pre_chain=stamps)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("remora").setLevel(level.upper())
    logging.captureWarnings(True)
