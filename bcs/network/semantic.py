"""The Semantic Guidance unit, SG (equation 9)."""

from torch import Tensor, nn

from bcs.network.layers import create_conv_block, create_head, resample_features

CHANNELS = 32


class SemanticGuidance(nn.Module):
    """Ss = conv(down2(f2) + f3 + up2(f4)), at stride 16. Returns the logits."""

    stride = 16

    def __init__(self, in_channels: list[int]) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(create_conv_block(count, CHANNELS, 1) for count in in_channels)
        self.conv = nn.Sequential(create_conv_block(CHANNELS, CHANNELS, 3), create_head(CHANNELS))

    def forward(self, f2: Tensor, f3: Tensor, f4: Tensor) -> Tensor:
        f2, f3, f4 = self.narrow[0](f2), self.narrow[1](f3), self.narrow[2](f4)
        return self.conv(resample_features(f2, 8, 16) + f3 + resample_features(f4, 32, 16))
