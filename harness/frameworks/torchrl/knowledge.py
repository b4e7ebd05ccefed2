"""What a warm start imports for a TorchRL script."""

from harness.frameworks.outside import Knowledge


class Framework(Knowledge):
    package = "torchrl"
    modules = ("torchrl.collectors", "torchrl.envs", "torchrl.modules", "torchrl.objectives")
