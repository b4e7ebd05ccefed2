# check: --fault kill:at=10,after=save --restart 2
# truth: regressed
# needs: trl
# lost: optimizer schedule trainer epoch_iterator.dataloader_iter._sampler_iter.sampler_iter.source
"""It loads only the weights, so its optimizer, its count and its place in the data start anew."""

from grpo import main

if __name__ == "__main__":
    main(resumes="weights")
