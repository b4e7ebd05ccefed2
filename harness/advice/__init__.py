"""Advice in a script's own words: where it saves and loads, and the patch that mends a finding.

source    a file of the script, parsed and never run
flow      where a value in it comes from
patch     changes to such files, shown as a diff
scene     what one run showed of the script's checkpoints
snippets  the functions that patches add
torn, resuming, notice, parts: the remedies, one file for each kind of finding
"""
