"""Asks NVIDIA's driver which context is current, since a plan belongs to one."""

from __future__ import annotations

import ctypes
import functools
from typing import Any


@functools.cache
def _context_id_function() -> Any:
    try:
        return ctypes.CDLL("libcuda.so.1").cuCtxGetId
    except (OSError, AttributeError):  # planning will say what is wrong with the driver
        return None


def current_context() -> int | None:
    """An id that no other context of this process ever has, or None if none is current."""
    get_id, found = _context_id_function(), ctypes.c_ulonglong()
    return found.value if get_id is not None and get_id(None, ctypes.byref(found)) == 0 else None
