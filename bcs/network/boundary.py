"""The Boundary Attention unit, BA (equation 8)."""

import torch.nn.functional as F
from torch import Tensor, nn

from bcs.network.layers import create_conv_block, create_head, resample_features


class BoundaryUnit(nn.Module):
    """Sb = sigmoid(conv1x1(conv3x3(conv1x1(f1)))), at stride 4. Returns the logits.

    With `context_channels`, f2 is added after the first convolution, and a pixel shuffle
    raises the output to stride 2. From f1 alone the unit predicts filled regions, not contours.
    """

    def __init__(self, in_channels: int, channels: int, context_channels: int | None) -> None:
        super().__init__()
        self.narrow = create_conv_block(in_channels, channels, 1)
        self.context = (
            create_conv_block(context_channels, channels, 3) if context_channels else None
        )
        self.mix = create_conv_block(channels, channels, 3)
        self.stride = 2 if context_channels else 4
        self.head = (
            create_head(channels, 4, kernel=3) if context_channels else create_head(channels)
        )

    def forward(self, f1: Tensor, f2: Tensor) -> Tensor:
        features = self.narrow(f1)
        if self.context is None:
            return self.head(self.mix(features))
        features = features + resample_features(self.context(f2), 8, 4)
        return F.pixel_shuffle(self.head(self.mix(features)), 2)
