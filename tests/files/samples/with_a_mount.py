"""Runs a command with a small disk of its own at a folder: `with_a_mount.py FOLDER COMMAND...`."""

import ctypes
import os
import sys

from harness.system import namespaces

namespaces.enter_own()
assert ctypes.CDLL(None).mount(b"none", os.fsencode(sys.argv[1]), b"tmpfs", 0, b"size=40m") == 0
os.execv(sys.executable, [sys.executable, *sys.argv[2:]])
