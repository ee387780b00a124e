"""Global context modelling (equations 6 and 7)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bcs.network.spatial_attention import apply_residual_gate


class GlobalContext(nn.Module):
    """G = values x affinity (6), and the result is gain * (G * f) + f (7). `gain` is ς."""

    def __init__(self, channels: int, pooling: int) -> None:
        super().__init__()
        self.query = nn.Conv2d(channels, max(channels // 8, 1), 1)
        self.key = nn.Conv2d(channels, max(channels // 8, 1), 1)
        self.value = nn.Conv2d(channels, channels, 1)
        self.gain = nn.Parameter(torch.zeros(()))
        self.pooling = pooling

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gated features, and the affinity shaped (batch, queries, keys)."""
        pooled = F.avg_pool2d(features, self.pooling) if self.pooling > 1 else features
        queries = self.query(features).flatten(2).transpose(1, 2)
        affinity = torch.softmax(queries @ self.key(pooled).flatten(2), dim=-1)
        values = (self.gain * self.value(pooled)).flatten(2).transpose(1, 2)
        context = (affinity @ values).transpose(1, 2).reshape(features.shape)
        return apply_residual_gate(features, context), affinity
