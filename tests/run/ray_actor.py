"""One Ray actor steps an env for ever. The script says which instance of Ray it has joined."""

import os
import time

import gymnasium
import ray


@ray.remote
class Player:
    def play(self):
        env = gymnasium.make("CartPole-v1")
        while True:
            env.reset()
            env.step(0)
            time.sleep(0.005)


if __name__ == "__main__":
    print("inherited:", *sorted(name for name in os.environ if name.startswith("RAY_")))
    ray.init(num_cpus=1, include_dashboard=False, object_store_memory=100 * 2**20)
    print("nodes:", len(ray.nodes()))
    player = Player.remote()
    ray.get(player.play.remote())
