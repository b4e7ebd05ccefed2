"""What runs in a supervisor. One thread owns the clock and all state, and never waits on others.

main, parts  take the orders, and build and connect all that follows
loop, ending   go from the launch to the verdict, and from there to the script's shutdown
launch       the workload's command and environment, and its server
inbox        the observers' messages, and the results of background work, as one queue
messages, dispatch   the types of those messages, and which method gets each
counts       the shared memory in which observers count env calls
runners, drivers, helpers   follow the lives in each role (`trainers` and `pools` name runners)
activity     which lives are awake, and how long they wait for a processor
injector     fires faults (`schedule` and `triggers` say when, `victims` on whom, `strikes` how)
traffic      fires those of the proxy (`audit` looks for steps that nobody saw)
snapshots, comparing   keep the script's variables, and compare them across a restart
restart_trials   proves which losses matter (`trials` chooses, `trial_runs` starts, `proofs` keeps)
postmortem   the root cause
"""
