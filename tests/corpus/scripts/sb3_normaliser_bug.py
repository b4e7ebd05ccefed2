# check: --fault kill:on=update,at=14 --restart 2
# truth: regressed
# lost: normaliser:obs_rms normaliser:ret_rms
# needs: stable_baselines3 torch
"""It does not load its VecNormalize."""

from sb3_agent import main

if __name__ == "__main__":
    main("ppo", "no-normaliser")
