"""From a history to a verdict.

case         one trainer at one moment: whether it is back, and the time that is looked at
usual        what the control showed at the same point
restarts     when training started again
resumes      where training that started again came from
losses       which parts of its state it came back without
suspects     which variables the snapshots around a restart show to have gone back
variables    which of those are lost, after their trials
waits        whether something is overdue that the control does regularly
checks/      one question a file, each answered with a finding
obligations  which checks must be able to tell, for a run to be recovered
table        the verdict that the findings come to
verdict      asks the checks, and says when their answer can no longer change
control      whether a fault-free run has passed, and has gone far enough
figures      what the fault cost
"""
