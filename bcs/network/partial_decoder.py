"""A parallel partial decoder, which replaces SG in row 4 of the paper's Table II."""

import torch
from torch import Tensor, nn

from bcs.network.layers import create_conv_block, create_head, resample_features
from bcs.network.semantic import CHANNELS


class PartialDecoder(nn.Module):
    """Deeper levels gate shallower ones, and all three fuse at stride 8. Returns the logits."""

    stride = 8

    def __init__(self, in_channels: list[int]) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(create_conv_block(count, CHANNELS, 1) for count in in_channels)
        self.gates = nn.ModuleList(create_conv_block(CHANNELS, CHANNELS, 3) for _ in range(3))
        self.deep = create_conv_block(2 * CHANNELS, CHANNELS, 3)
        self.conv = nn.Sequential(
            create_conv_block(2 * CHANNELS, CHANNELS, 3), create_head(CHANNELS)
        )

    def forward(self, f2: Tensor, f3: Tensor, f4: Tensor) -> Tensor:
        f2, f3, f4 = self.narrow[0](f2), self.narrow[1](f3), self.narrow[2](f4)
        upsampled_f4 = resample_features(f4, 32, 16)
        gated_f3 = f3 * self.gates[0](upsampled_f4)
        gated_f2 = (
            f2
            * self.gates[1](resample_features(f3, 16, 8))
            * self.gates[2](resample_features(f4, 32, 8))
        )
        deep = self.deep(torch.cat([gated_f3, upsampled_f4], dim=1))
        return self.conv(torch.cat([gated_f2, resample_features(deep, 16, 8)], dim=1))
