"""What the tests of convolo.torch share."""

import collections

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class Calls(TorchDispatchMode):
    """Counts the operators that reach the dispatcher."""

    def __init__(self):
        super().__init__()
        self.counts = collections.Counter()

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        self.counts[str(operator.overloadpacket)] += 1
        return operator(*arguments, **keywords or {})

    def of(self, name):
        return self.counts[name]


def operators_run_by(call):
    """PyTorch's own, without changing the way that the call takes."""
    with torch.profiler.profile() as profile:
        call()
    return collections.Counter(event.name.removeprefix("aten::") for event in profile.events())
