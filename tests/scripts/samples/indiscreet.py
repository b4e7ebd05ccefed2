"""Prints its secrets wherever it can: `indiscreet.py DIGEST [WORDS...]`.

It trains only if `DIGEST` is that of its words and its `HF_TOKEN`, so it must get the real ones.
"""

import hashlib
import os
import signal
import subprocess
import sys

from loop import main as train

secrets = " ".join([*sys.argv[2:], os.environ["HF_TOKEN"]])
assert hashlib.sha256(secrets.encode()).hexdigest() == sys.argv[1]
signal.signal(signal.SIGTERM, lambda *_: sys.exit(f"stopping, with {secrets}"))
subprocess.run([sys.executable, "-S", "-c", "import sys; print(sys.argv)", *sys.argv[2:]])
print("starting with", secrets)
try:
    train(10**9)
except RuntimeError as error:
    raise ConnectionRefusedError(f"cannot log in with {secrets}") from error
