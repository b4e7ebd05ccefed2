"""Envs that count their resets outside the instance, each in another place."""

import csv
import functools
import os
import random
import subprocess
import sys

import gymnasium
import numpy as np
import shared_counts
from gymnasium import spaces

RESETS = []


class Counting(gymnasium.Env):
    """Its reward is the count, once that has reached `shown_from`. Action 1 ends an episode."""

    observation_space = action_space = spaces.Discrete(2)

    def __init__(self, shown_from=0):
        self._shown_from = shown_from

    def reset(self, *, seed=None, options=None):
        count = self.count()
        self._reward = float(count * (count >= self._shown_from))
        return 0, {}

    def step(self, action):
        return 0, self._reward, action == 1, False, {}


class InModule(Counting):
    def count(self):
        RESETS.append(None)
        return len(RESETS)


class InSecondModule(Counting):
    def count(self):
        shared_counts.resets += 1
        return shared_counts.resets


class Reader(Counting):
    def count(self):
        return shared_counts.resets // 10**6


class ByComputedName(Counting):
    def count(self):
        held = vars(shared_counts)
        held["computed"] = held.get("computed", 0) + 1
        return held["computed"]


class ImportedLate(Counting):
    def count(self):
        import shared_counts as counts

        counts.late = getattr(counts, "late", 0) + 1
        return counts.late


class InClosure(Counting):
    def count(self):
        return shared_counts.bump()


class InClass(Counting):
    resets = 0

    def count(self):
        type(self).resets += 1
        return self.resets


class InDefault(Counting):
    def count(self, *, seen=[]):  # noqa: B006
        seen.append(None)
        return len(seen)


@functools.cache
def _singleton():
    return []


class InCache(Counting):
    def count(self):
        _singleton().append(None)
        return len(_singleton())


class InExtension(Counting):
    """The limit is a variable in C."""

    def count(self):
        csv.field_size_limit(csv.field_size_limit() + 1)
        return csv.field_size_limit() - 131072


class InGlobalGenerator(Counting):
    def count(self):
        return 1 + random.random()


class InNumpysGenerator(Counting):
    def count(self):
        return 1 + np.random.rand()


class InVariable(Counting):
    def count(self):
        os.environ["RESETS"] = os.environ.get("RESETS", "") + "."
        return len(os.environ["RESETS"])


class InFile(Counting):
    def count(self):
        with open(f"{os.environ['COUNTS_FOLDER']}/resets", "ab") as file:  # noqa: PTH123
            file.write(b".")
            return file.tell()


class InChild(Counting):
    child = None

    def count(self):
        if InChild.child is None:
            code = "import sys\nfor n, _ in enumerate(sys.stdin, 1): print(n, flush=True)"
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            InChild.child = subprocess.Popen([sys.executable, "-S", "-c", code], **pipes)
        self.child.stdin.write(b"\n")
        return int(self.child.stdout.readline())


for each in Counting.__subclasses__():
    gymnasium.register(f"{each.__name__}-v0", each)
