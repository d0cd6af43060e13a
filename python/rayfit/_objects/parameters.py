"""The values that `tune.with_parameters` gives to trials. Tune moves them to the object store once Ray is connected."""

from __future__ import annotations

import time
from typing import Any

from .account import Account

# A dataset's plan or a trainer is small. A larger parameter is taken to be data or weights, and is not loaded.
_MOST_BYTES = 64 << 20
_TIMEOUT_S = 10


def read(account: Account, registry: Any, prefix: str) -> dict[str, Any]:
    """Returns the values by name. The account records each one that is left out, since it may be a dataset."""
    import ray

    values = {key.removeprefix(prefix): value for key, value in registry.to_flush.items()}
    for key, reference in registry.references.items():
        name = key.removeprefix(prefix)
        try:
            size = _size(reference)
            if size is not None and size <= _MOST_BYTES:
                values[name] = ray.get(reference, timeout=_TIMEOUT_S)
            else:
                account.skip(f'Parameter "{name}", which is large or not yet computed. If it is a dataset, add it.')
        # Ray raises the last three without a connection, for a reference from an earlier one, and under Ray Client.
        except (ray.exceptions.RayError, RuntimeError, ValueError, AttributeError) as error:
            account.cannot_judge(
                f'rayfit cannot read parameter "{name}" from Ray\'s object store: {type(error).__name__}'
            )
    return values


def _size(reference: Any) -> int | None:
    """Returns an object's bytes. For an unfinished task's result Ray gives None, or the largest 64-bit number."""
    from ray.exceptions import GetTimeoutError
    from ray.experimental import get_object_locations

    started = time.monotonic()
    try:
        places = get_object_locations([reference], timeout_ms=_TIMEOUT_S * 1000)
    except GetTimeoutError:
        if time.monotonic() - started >= _TIMEOUT_S:
            raise
        # Older releases, 2.9 among them, take this timeout as microseconds.
        places = get_object_locations([reference], timeout_ms=_TIMEOUT_S * 1_000_000)
    size: int | None = places.get(reference, {}).get("object_size")
    return size
