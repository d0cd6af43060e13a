from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._report import Report


class Error(RuntimeError):
    """rayfit could not do what was asked."""


class Unreachable(Error, ConnectionError):
    """The cluster cannot be reached, or refuses the token."""


class Blocked(Error):
    """The work cannot be placed. The message is the whole explanation."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


class Timeout(Blocked, TimeoutError):
    """The work was not placed in time. The report says why it waited."""
