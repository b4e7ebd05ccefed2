"""Logs to a tracker's server that it names in its code: `tracked.py TRACKER URL [WORDS...]`."""

import sys

from loop import main as train

tracker, url = sys.argv[1:3]
if tracker == "wandb":
    import wandb

    with wandb.init(mode="online", settings={"base_url": url, "init_timeout": 5}) as run:
        run.log({"reward": 1})
elif tracker == "mlflow":
    import mlflow

    mlflow.set_tracking_uri(url)
    mlflow.MlflowClient(url).create_experiment("cartpole")
    with mlflow.start_run():
        mlflow.log_param("words", " ".join(sys.argv[3:]))
else:
    import comet_ml.env_logging

    # Even offline, it would ask each cloud's metadata service where it runs.
    comet_ml.env_logging.CLOUD_METADATA_MAPPING.clear()
    for start in (lambda: comet_ml.Experiment("dummy"), lambda: comet_ml.start(online=True)):
        experiment = start()
        experiment.log_metric("reward", 1)
        experiment.end()
train(20)
