"""All the state that a script can reach, by its own names.

variables     walks out from the frames of the thread that trains, and runs none of the user's code
values        a few numbers that stand for a variable's value
generators    those for a random generator
episodes      where the thread is in its env's episodes
snapshots     when they are taken, and told to the supervisor
keeping       the whole values of a few variables, for restart trials
trial         a restart that only shows whether some variables change the next updates
trial_length  how long the first trial lasts
in_flight     which variables a trial sees start anew with each episode or update
entropy       pins a trial's seeds
forking       lets one start-up serve all the trials
putting_back  gives a variable another value
"""
