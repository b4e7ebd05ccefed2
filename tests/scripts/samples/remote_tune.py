"""Writes to S3 as a job on Ray does: `remote_tune.py tune|worker HOST:PORT`."""

import sys

import pyarrow.fs
import ray
from ray import tune

how, address = sys.argv[1:]
url = f"s3://bucket/runs?endpoint_override={address}&scheme=http&region=us-east-1"


@ray.remote(max_retries=0)
def save(system, folder):
    system.open_output_stream(f"{folder}/from-a-worker").close()


ray.init(num_cpus=1, include_dashboard=False, object_store_memory=10**8)
if how == "tune":
    tune.run(lambda config: {"reward": 1}, storage_path=url, name="job")
else:
    ray.get(save.remote(*pyarrow.fs.FileSystem.from_uri(url)))
