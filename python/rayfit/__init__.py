"""Gets work placed on a Ray cluster, or says exactly why it cannot be."""

from ._commands import check, reclaim, why
from ._errors import Blocked, Error, Timeout, Unreachable
from ._report import CheckReport, Finding, Fix, ReclaimReport, Report, Workload
from ._reserve import reserve

__all__ = [
    "Blocked",
    "CheckReport",
    "Error",
    "Finding",
    "Fix",
    "ReclaimReport",
    "Report",
    "Timeout",
    "Unreachable",
    "Workload",
    "check",
    "reclaim",
    "reserve",
    "why",
]
