"""Spatial attention (equations 3 and 4), and the residual gate that equations 1, 4, 5 share."""

import torch
from torch import Tensor, nn


def apply_residual_gate(features: Tensor, attention: Tensor) -> Tensor:
    """Return attention * features + features, in one pass over `features`."""
    return features * (attention + 1)


class SpatialAttention(nn.Module):
    """As = sigmoid(conv3x3(concat(mean over channels, max over channels))). Returns the logits."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 3, padding=1)
        # Initialize to a positive weight on the channel mean; a random sign converges slowly.
        with torch.no_grad():
            self.conv.weight.mul_(0.1)
            self.conv.weight[0, :, 1, 1] = torch.tensor([2.0, 0.5])
        assert self.conv.bias is not None
        nn.init.constant_(self.conv.bias, -4.0)

    def forward(self, features: Tensor) -> Tensor:
        pooled = [features.mean(dim=1, keepdim=True), features.amax(dim=1, keepdim=True)]
        return self.conv(torch.cat(pooled, dim=1))
