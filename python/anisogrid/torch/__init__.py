"""The fused layer as a PyTorch module. It needs PyTorch 2.4 or later."""

from ._conv import GridConv
from ._memory import empty_cache
from ._pyg import from_pyg
from ._trained import TrainedModel, from_model

__all__ = ["GridConv", "TrainedModel", "empty_cache", "from_model", "from_pyg"]
