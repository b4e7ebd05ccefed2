"""Keeps a run from changing the user's files, and sees what it does to its own.

protection  chooses the best way that this host has, and is all that a supervisor uses
changes     what a process is about to do to a file
view        the private view: overlays that show the real files, and keep every change
repairs     makes what an overlay would refuse work as it does on the real files
boundary    where there is no view: which changes stop the run
calls       the system calls that change files, and how to read one that waits
listener    answers those calls
writes      stops the writes to one file at an exact byte
journal     the log of a run's file operations, and the versions of files that it keeps
images      gives a run the files that a crash would have left
reads       which of those it then reads
probe       tries what this host allows
caches      compilers' and models' caches, which runs share
kept        the files that a run leaves in its folder
"""
