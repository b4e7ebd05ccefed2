"""Every tuned number of the judge, each with its reason.

When a script is misjudged, first ask which fact was not recorded. A new number is the last resort.
"""

from __future__ import annotations

# How far healthy runs differ

#: The factor by which a pace, a wait or a count can differ between two healthy runs. So a runner
#: must keep half of its pace, and a window holds two of the control's longest pauses.
CHANCE = 2
#: A wait is overdue at this many times the control's longest, by both steps and seconds. The
#: longest of a few waits is a low guess of the longest there can be, so this is above `CHANCE`.
OVERDUE = 3
#: No wait is overdue under these seconds, which a garbage collection or a slow disk can take.
LEAST_WAIT = 3.0
#: A thing must happen this often to be a pattern. Twice can be one fault and its aftermath.
REPEATS = 3
#: A run on a busy machine is waited for until it has taken this many times as long as it should.
SLOWEST = 10

# How far a run has come

#: With this share of another run's progress, a run has come as far. Scripts stop at a score, and
#: count steps that were lost.
ABOUT_AS_FAR = 0.75
#: The same share for training that was not seen to resume. It allows only for uncounted last steps.
ALL_THE_WAY = 0.98
#: Two runs that stop by the clock took the same time, if it differs by no more than this share.
SAME_TIME = 0.15

# Seconds

#: The longest wait, with no fault, for the first step or the next. Large models compile so long.
PATIENCE = 600.0
#: After so long with no progress, the user is told what the script does. With a line in a log
#: every 15 s, that is within a minute.
LONG_START = 40.0
#: For so long, a script that has envs may learn from data before they begin to step.
PREPARING = 20.0
#: The least for which a user's script must stay healthy. Its own timers and retries are not known,
#: and most fire within this. No final window is shorter, unless `--deadline` makes it so.
HOLD = 10.0
#: What is meant to happen together does so within this, such as the exits of a script's workers.
MOMENT = 1.0
#: The least hold after a runner's death, in place of a moment. It can step again only as a new
#: process, which leaves little room for doubt.
HOLD_AFTER_DEATH = 0.2
#: From the start of a worker to its first step. Nothing says how many a pool will have, so a
#: control waits this long for one more.
WORKER_START = 1.5
#: A pool whose worker retires, and is replaced within this, has kept its size.
CHANGEOVER = 4.0
#: For a script's own supervisor to notice a death, and to start another process.
RESTART_DELAY = 5.0
#: What a restart may take if the fault came before the first step, so that no start was timed.
UNTIMED_START = 60.0
#: The supervisor's tick. A death is recorded up to this late, maybe after the next start.
TICK = 0.05

# Windows

#: The final window is at most this share of a `--deadline`. The rest is the time to come back in.
WINDOW_OF_DEADLINE = 0.5
#: The last share of the hold is compared with the control. Before it, workers may still warm up.
STRETCH_OF_HOLD = 1 / 3
#: So many of the control's stretches begin within one, so that one of them is near any moment.
STRETCH_OVERLAP = 4
#: A shorter hold has too few steps in it to measure a pace.
SHORTEST_HOLD_FOR_PACE = 2.0
#: What is so for this share of a stretch is its usual state. The rest allows for changeovers.
MOSTLY = 0.75
#: What is so for less than this share of it is a handover, such as one worker too many.
BRIEFLY = 0.05

# Envs and resources

#: Equal observations in a row that show an env to be stuck. That is `LEAST_WAIT`, in polls.
STUCK_OBSERVATIONS = 12
#: A script that reads or grows by this much in a long start is loading. Python's own heap, and a
#: few late imports, take less.
LOADING_MEGABYTES = 10
#: What each restart must add to be a leak. One descriptor comes and goes with a log or a socket,
#: and an allocator keeps tens of megabytes that were freed.
LEAKED_DESCRIPTORS = 2
LEAKED_MEGABYTES = 30

# Learnt state

#: A value builds up if, from one snapshot to the next, it usually moves less than this share of the
#: way that it has come. Noise moves about as far as it has come, and a counter a sixth of it.
STEADY = 0.6
#: A value is slow if a few updates nearly always move it less than this share of that way.
SLOW = 0.25
#: A value is at a place if it is within this share of its way from it.
NEAR = 0.1
#: A jump counts at this many times the largest move that the value makes with no fault.
JUMP = 3
#: Numbers that differ by less than this share may only have been saved in 32 bits.
ROUNDING = 1e-5
#: A learner may keep up to so many single numbers about each array, and still learn in the array.
STATISTICS = 9
#: A first start may draw up to so many more or fewer random numbers than a restart.
FEW_DRAWS = 2**16
#: Suspects that are still in one group after so many restart trials are reported together.
MOST_TRIALS = 20
#: Where a known part is lost anyway, suspects are narrowed down only for so long.
TRIAL_SECONDS = 60.0
#: A rate is lost if it has gone this share of the way back to where it began.
RATE_LOST = 0.25
#: Saves whose sizes differ by less than this share are taken to hold the same things.
SAME_SIZE = 0.2
#: A restart trial with no update to wait for ends at this step. By then, a script has loaded all.
TRIAL_STEPS = 16
