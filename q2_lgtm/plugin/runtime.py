"""What an action does around its work: limit threads, and pass notes on to the user."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

import qiime2.core.exceptions
from threadpoolctl import ThreadpoolController

# The command line hides every warning but this one, which hosts before 2026 lack.
_SHOWN_WARNING = getattr(qiime2.core.exceptions, "RachisWarning", UserWarning)


@contextmanager
def threads(n_threads: int) -> Iterator[None]:
    """Limits the libraries that are loaded by now, until the block ends."""
    count = n_threads or os.cpu_count()
    with ExitStack() as restoring:
        # torch keeps a count of its own. Actions that don't need it don't pay to import it.
        if torch := sys.modules.get("torch"):
            restoring.callback(torch.set_num_threads, torch.get_num_threads())
        restoring.enter_context(_thread_pools(len(sys.modules)).limit(limits=count))
        if torch:
            torch.set_num_threads(count)
        yield


@lru_cache(maxsize=1)
def _thread_pools(_n_modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can add one."""
    return ThreadpoolController()


def announce(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, _SHOWN_WARNING, stacklevel=2)
