"""The last stage of `compact`, in the position of S1 in the paper's Table III."""

from torch import Tensor, nn

from bcs.network.layers import create_conv_block, create_head, resample_features

STRIDE_4_CHANNELS, STRIDE_2_CHANNELS = 32, 8


class FineStage(nn.Module):
    """Upsample F2 from stride 8 to stride 2. Returns the logits of infection and of lung."""

    def __init__(self, stem_channels: int, f1_channels: int, decoder_channels: int) -> None:
        super().__init__()
        self.from_decoder = create_conv_block(decoder_channels, STRIDE_4_CHANNELS, 1)
        self.from_f1 = create_conv_block(f1_channels, STRIDE_4_CHANNELS, 1)
        self.at_4 = nn.Sequential(
            create_conv_block(STRIDE_4_CHANNELS, STRIDE_4_CHANNELS, 3),
            create_conv_block(STRIDE_4_CHANNELS, STRIDE_2_CHANNELS, 3)[:-1],
        )
        self.from_stem = create_conv_block(stem_channels, STRIDE_2_CHANNELS, 1)[:-1]
        self.head = create_head(STRIDE_2_CHANNELS, 2, kernel=3)

    def forward(self, stem: Tensor, f1: Tensor, decoded: Tensor) -> tuple[Tensor, Tensor]:
        features = self.at_4(resample_features(self.from_decoder(decoded), 8, 4) + self.from_f1(f1))
        logits = self.head((resample_features(features, 4, 2) + self.from_stem(stem)).relu())
        return logits[:, :1], logits[:, 1:]
