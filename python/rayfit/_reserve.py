"""A placement group that is either ready or explained, and never left behind."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._binary import address_flags, call
from ._errors import Blocked, Timeout, Unreachable
from ._objects import plain
from ._report import Report

if TYPE_CHECKING:
    from ray.util.placement_group import PlacementGroup

# Pins are for the room that was free a moment ago. If it has gone, they only stand in the way.
_PINS_LAST = 5.0


@contextlib.contextmanager
def reserve(
    bundles: Sequence[Mapping[str, float]],
    strategy: str = "PACK",
    timeout: float | None = None,
    *,
    name: str = "",
    bundle_label_selector: Sequence[Mapping[str, str]] | None = None,
) -> Iterator[PlacementGroup]:
    """Yields a ready placement group, and removes it on any exit.

    Raises:
        Blocked: At once, if the group can never be placed.
        Timeout: After `timeout` seconds, with why it still waited.
    """
    plain.group(bundles, strategy, bundle_label_selector)
    asked: dict[str, Any] = {"bundles": [dict(bundle) for bundle in bundles], "strategy": strategy, "name": name}
    if bundle_label_selector is not None:
        asked["bundle_label_selector"] = [dict(selector) for selector in bundle_label_selector]
    holder = _Holder()
    try:
        yield _wait(holder, asked, float("inf") if timeout is None else time.monotonic() + timeout)
    finally:
        holder.release()


class _Holder:
    """Owns at most one group, whenever it is interrupted."""

    def __init__(self) -> None:
        self.group: Any = None

    def ask(self, arguments: dict[str, Any]) -> None:
        from ray.util import placement_group

        self.release()
        with _uninterrupted():
            self.group = placement_group(**arguments)

    def release(self) -> None:
        import ray

        with _uninterrupted():
            # After ray.shutdown() the group has gone with the job, and this call would start a new Ray.
            if self.group is not None and ray.is_initialized():
                ray.util.remove_placement_group(self.group)
            self.group = None

    def is_ready_within(self, seconds: int) -> bool:
        return bool(self.group.wait(seconds))

    def why(self) -> Report:
        return Report(*call("why", [f"--group={self.group.id.hex()}", *address_flags(None)]))


def _wait(holder: _Holder, asked: dict[str, Any], deadline: float) -> Any:
    holder.ask(asked)
    pinned_at: float | None = None
    next_look = 0.0
    while not holder.is_ready_within(1):
        now = time.monotonic()
        if pinned_at is not None and now < deadline:
            if now - pinned_at > _PINS_LAST:
                holder.ask(asked)
                pinned_at = None
            continue
        if now < min(next_look, deadline):
            continue
        try:
            report = holder.why()
        except Unreachable:
            # Ray itself waits out a restart of the GCS.
            if now < deadline:
                continue
            raise
        next_look = now + 10 * (time.monotonic() - now)
        pins = _pins(report) if pinned_at is None else None
        if pins is not None:
            holder.ask({**asked, **pins})
            pinned_at = time.monotonic()
        elif not report.findings and holder.is_ready_within(1):
            break
        elif _is_final(report):
            raise Blocked(report)
        elif now >= deadline:
            raise Timeout(report)
    return holder.group


def _is_final(report: Report) -> bool:
    # A miss of Ray's placer is mended with pins, once there is room.
    if any(fix.json.get("change") == "pin-bundles" for finding in report.findings for fix in finding.fixes):
        return False
    return bool(report.json["hopeless"])


def _pins(report: Report) -> dict[str, Any] | None:
    """Never a reordering, since callers count on bundle indexes."""
    for fix in (fix.json for finding in report.findings for fix in finding.fixes):
        if (fix.get("change"), fix.get("outlook")) == ("pin-bundles", "placed-now"):
            return {name: fix[name] for name in ("bundles", "bundle_label_selector") if fix[name] is not None}
    return None


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back, so that it cannot fall between making a group and knowing of it."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return
    caught: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if caught:
            before(signal.SIGINT, None)
