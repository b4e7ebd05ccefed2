# check: --fault block:at=200
# truth: recovered
"""Its watchdog ends a worker that hangs, and starts another."""

from silent_worker import main

if __name__ == "__main__":
    main(replace_silent=True)
