"""How much memory a piece of work takes."""

import tracemalloc


def with_peak(work):
    """What `work()` returns, and the most bytes that Python had allocated at once meanwhile."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
