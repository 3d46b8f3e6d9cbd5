"""The memory of one run: what is taken, what is left, and the refusal when that is too little."""

import ctypes
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from daskfe.engine.arrays import MB
from daskfe.engine.limits import memory_limit
from daskfe.engine.settings import INTERPRETER_BYTES, settings
from daskfe.errors import InputError

NUMBA_BYTES = 110 * MB
_TIGHT = 500 * MB


def default_limit() -> int:
    return memory_limit() // 2


@dataclass
class Budget:
    """Sizes are in bytes. `Budget()` is the budget of `resources`, with only the interpreter taken."""

    limit: int = 0
    used: int = INTERPRETER_BYTES
    workspace: int = 0  # what a pass takes at full speed; it makes do with less beside a large reservation
    peak: int = 0

    def __post_init__(self) -> None:
        if not self.limit:
            memory = settings().memory
            self.limit = default_limit() if memory is None else memory
        self.peak = max(self.peak, self.used + self.workspace)

    @classmethod
    def unlimited(cls) -> Budget:
        """For work inside a task, whose memory the caller has counted."""
        return cls(2**62)

    def room(self) -> int:
        """What may go to something optional, such as a cache or a wider basis, and slow no pass."""
        return max(self.limit - self.used - self.workspace, 0)

    def fits(self, size: int) -> bool:
        return self.used + size <= self.limit

    def claim(self, size: int, what: str) -> None:
        """Take `size` until the run ends, or refuse."""
        if not self.fits(size):
            # With more room a plan may hold the data, in up to a quarter of it, and load numba.
            raise self.refusal((self.used + size + self.workspace) * 4 // 3 + NUMBA_BYTES, what)
        self.used += size
        self.tidy()
        self.peak = max(self.peak, min(self.used + self.workspace, self.limit))

    @contextmanager
    def reserve(self, size: int, what: str) -> Iterator[None]:
        """Take `size` for the length of the block, or refuse."""
        self.claim(size, what)
        try:
            yield
        finally:
            self.used -= size
            self.tidy()

    def tidy(self) -> None:
        """glibc keeps what each thread has freed, for that thread alone. A tight budget cannot spare it."""
        if self.limit - self.used < _TIGHT:
            with suppress(AttributeError, OSError, TypeError):  # other C libraries have no such call
                ctypes.CDLL(None).malloc_trim(0)
            if arrow := sys.modules.get("pyarrow"):
                arrow.default_memory_pool().release_unused()

    @contextmanager
    def running(self, workspace: int) -> Iterator[None]:
        """A pass, which takes this much in place of the planned workspace."""
        planned, self.workspace = self.workspace, 0
        try:
            with self.reserve(workspace, "a pass over the data"):
                yield
        finally:
            self.workspace = planned

    def refusal(self, enough: int, what: str) -> InputError:
        return InputError(
            f"A memory budget of {self.limit / MB:,.4g} MB is too small for {what}. "
            f"Allow at least {math.ceil(enough / MB / 10) * 10}MB."
        )
