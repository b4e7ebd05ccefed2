"""Sample Factory's APPO, with numpy's numbers allowed in a checkpoint, and no draft left behind."""

from pathlib import Path

import numpy as np
import torch
from sample_factory_appo import main

if __name__ == "__main__":
    torch.serialization.add_safe_globals(
        [np.core.multiarray.scalar, np.dtype, np.dtypes.Float64DType]
    )
    for draft in Path("train_dir").glob("*/checkpoint_p*/*_temp"):
        draft.unlink()
    main()
