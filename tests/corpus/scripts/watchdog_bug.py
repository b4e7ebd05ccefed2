# check: --fault block:at=200
# truth: degraded
"""Its watchdog stops waiting for a worker that hangs, but replaces only dead ones."""

from silent_worker import main

if __name__ == "__main__":
    main(replace_silent=False)
