"""One log line for each query and search."""

import logging
import time

from onecanvas_ros.core.errors import Code

_log = logging.getLogger(__name__)
_LONGEST = 300  # characters of each text


def audit(
    kind: str, id_: str, method: str, code: int, arrived_s: float, asked: str, got: str
) -> None:
    """Texts are written as Python literals, so that none can break the line or forge another."""
    outcome, took_s = Code(code).name if code else "OK", time.monotonic() - arrived_s
    id_, asked, got = (
        each[:_LONGEST] + "..." * (len(each) > _LONGEST) for each in (id_, asked, got)
    )
    _log.info(
        "%s id=%r method=%s outcome=%s time=%.3fs asked=%r result=%r",
        *(kind, id_, method, outcome, took_s, asked, got),
    )
