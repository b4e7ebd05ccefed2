"""The file systems of pyarrow, through which Ray Tune and RLlib store checkpoints."""
