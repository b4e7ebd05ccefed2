"""Makes a control of `runs_code.py` for each piece of code, and prints how each ended."""

import contextlib
import json
import sys
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.plan import Reach
from harness.run.client.checker import Checker
from harness.run.client.keywords import plan_of

codes, options = json.loads(sys.argv[1]), json.loads(sys.argv[2])
script, ends = Path(__file__).with_name("runs_code.py"), {}
for name, code in codes.items():
    plan = plan_of("kill", command=[sys.executable, script, code], **options)
    with contextlib.closing(Checker(Path("rl-harness-runs", name))) as checker:
        try:
            control = checker.control(plan, Reach(), lambda event: None)
            log = (control.folder / "output.log").read_text("utf-8")
            ends[name] = f"{control.failure}\n{log}" if control.failure else "passed"
        except UsageError as error:
            ends[name] = str(error)
print(json.dumps(ends))
