"""The neck of `compact`. It is not in the paper."""

from torch import Tensor, nn

from bcs.network.layers import create_conv_block, resample_features


class Neck(nn.Module):
    """Project f2, f3 and f4 to `channels`, and sum them top-down, as a feature pyramid does.

    A small encoder's receptive field at stride 8 cannot separate opacity from chest wall.
    """

    def __init__(self, in_channels: list[int], channels: int) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(create_conv_block(count, channels, 1) for count in in_channels)
        self.blend = create_conv_block(channels, channels, 3)

    def forward(self, f2: Tensor, f3: Tensor, f4: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        f4 = self.narrow[2](f4)
        f3 = self.narrow[1](f3) + resample_features(f4, 32, 16)
        f2 = self.blend(self.narrow[0](f2) + resample_features(f3, 16, 8))
        return f2, f3, f4
