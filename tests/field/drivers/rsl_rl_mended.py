"""The PPO of rsl_rl, with a runner that renames each checkpoint into place."""

from drafts import draft_of
from rsl_rl.runners import OnPolicyRunner
from rsl_rl_ppo import main


class Runner(OnPolicyRunner):
    def save(self, path, infos=None):
        with draft_of(path) as draft:
            super().save(draft, infos)


if __name__ == "__main__":
    main(Runner)
