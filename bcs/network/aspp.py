"""Atrous spatial pyramid pooling. The published network has it; the paper's text omits it."""

import torch
from torch import Tensor, nn

from bcs.network.layers import create_conv_block

DILATION_RATES = (6, 12, 18)


class ASPP(nn.Module):
    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        dilated = [create_conv_block(in_channels, channels, 3, rate) for rate in DILATION_RATES]
        self.branches = nn.ModuleList([create_conv_block(in_channels, channels, 1), *dilated])
        # No batch norm: with a batch size of 1 it would see one value per channel.
        self.pooled = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(in_channels, channels, 1), nn.ReLU()
        )
        self.fuse = create_conv_block(channels * (len(DILATION_RATES) + 2), channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        branches = [branch(features) for branch in self.branches]
        return self.fuse(torch.cat([*branches, self.pooled(features).expand_as(branches[0])], 1))
