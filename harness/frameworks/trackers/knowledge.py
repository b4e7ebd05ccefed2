"""The variables that have each tracker log to a folder, and not to the user's real project."""

from __future__ import annotations

from pathlib import Path

from harness.frameworks.outside import Knowledge


class Framework(Knowledge):
    def defaults(self, logs: Path) -> dict[str, str]:
        return {
            "WANDB_MODE": "offline",
            "WANDB_DIR": str(logs),
            # Where artifacts wait for their upload.
            "WANDB_DATA_DIR": str(logs / "wandb"),
            # A database would need SQLAlchemy, which mlflow-skinny lacks.
            "MLFLOW_TRACKING_URI": (logs / "mlruns").as_uri(),
            "MLFLOW_ALLOW_FILE_STORE": "true",
            "COMET_START_ONLINE": "0",
            "COMET_OFFLINE_DIRECTORY": str(logs / "comet"),
        }
