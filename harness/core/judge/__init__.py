"""From a history to a verdict.

recovery     what a trainer must come back from, and by when
census       who must be at work for it to be back
phases       the state machine: struck, back, then held or expired
case         one trainer at one moment: its phase, and the windows that all checks look at
usual        what the control showed at the same point
restarts     when training started again
resumes      where training that started again came from
losses       which parts of its state it came back without
snapshots    a script's variables on each side of a restart
courses      how one of them moves
suspects     which variables the snapshots around a restart show to have gone back
differences  which others differ, and not by chance
rebuilt      which it built in another way: shared, copied, or with other keys
comparison   all of those together, under the names to report
variables    which of those are lost, after their trials
liveness     whether something is overdue that the control does regularly
checks/      one question a file, each answered with a result
obligations  which checks must be able to tell, for a run to be recovered
table        the verdict that the results come to
verdict      asks the checks, and says when their answer can no longer change
startup      what a script does before its first step, and how long that is waited for
control      whether a fault-free run has passed, and has gone far enough
next_step    what follows a run: its verdict, a longer control, or another run
awaited      what a run that is under way waits for
figures      what the fault cost
"""
