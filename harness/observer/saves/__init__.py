"""Sees checkpoints being written and read, and lets faults into that.

files     stands in for Python's own ways to open, rename and remove a file
names     which files are parts of a checkpoint
writing   where one save begins and ends
tearing   brings a save to the exact point at which a fault is to strike
reading   loads
callers   the line of the script, and the library, that saves or loads
"""
