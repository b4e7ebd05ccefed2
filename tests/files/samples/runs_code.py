"""Runs the code that it is given, and then steps an env: `runs_code.py CODE`."""

import sys
import time

exec("import os, shutil, subprocess, sys, tempfile; from pathlib import Path\n" + sys.argv[1])

import gymnasium  # noqa: E402

env = gymnasium.make("CartPole-v1")
while True:
    env.reset()
    env.step(0)
    time.sleep(0.005)
