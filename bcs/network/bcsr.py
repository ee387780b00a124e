"""The Boundary-Context-Semantic Reconstruction block, BCSR (equations 1 and 2)."""

import torch
from torch import Tensor, nn

from bcs.network.aggc import AGGC
from bcs.network.aspp import ASPP
from bcs.network.config import LEVEL_STRIDES, NetworkConfig
from bcs.network.layers import create_conv_block, create_head, resample_features
from bcs.network.outputs import LevelOutput, Unit
from bcs.network.spatial_attention import apply_residual_gate


class BCSR(nn.Module):
    """F = relu(conv(F' + F' * Ss)) with F' = concat(deeper F, AGGC(f)) (1); S = conv1x1(F) (2)."""

    def __init__(self, level: int, in_channels: int, config: NetworkConfig) -> None:
        super().__init__()
        channels = config.decoder_channels
        self.stride = LEVEL_STRIDES[level]
        pooling = max(config.context_stride // self.stride, 1)
        self.aggc = AGGC(in_channels, pooling) if config.aggc else None
        self.narrow: nn.Module = nn.Identity()
        if config.aspp and level == 2:
            self.narrow = ASPP(in_channels, channels)
        elif in_channels != channels:
            self.narrow = create_conv_block(in_channels, channels, 1)
        fuse = [] if level == 4 else [create_conv_block(2 * channels, channels, 1)]
        depth = config.decoder_depths[level - 2]
        self.conv = nn.Sequential(
            *fuse,
            *(create_conv_block(channels, channels, config.decoder_kernel) for _ in range(depth)),
        )
        self.head = create_head(channels)

    def forward(
        self,
        encoded: Tensor,
        deeper: Tensor | None,
        boundary: Tensor | None,
        guidance: Tensor | None,
        disabled_units: frozenset[Unit] = frozenset(),
    ) -> LevelOutput:
        """`boundary` and `guidance` are probabilities, already at this block's stride."""
        aggc_output = None if self.aggc is None else self.aggc(encoded, boundary, disabled_units)
        features = self.narrow(encoded if aggc_output is None else aggc_output.features)
        if deeper is not None:
            features = torch.cat(
                [resample_features(deeper, 2 * self.stride, self.stride), features], dim=1
            )
        if guidance is not None and Unit.SEMANTIC_GUIDANCE not in disabled_units:
            features = apply_residual_gate(features, guidance)
        decoded = self.conv(features)
        return LevelOutput(encoded, aggc_output, decoded, self.head(decoded))
