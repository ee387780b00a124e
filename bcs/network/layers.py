"""Layers and operations that several units share."""

import torch.nn.functional as F
from torch import Tensor, nn

# Lesions cover a few percent of a slice. Initializing to that prior speeds up convergence.
PRIOR_LOGIT = -3.0


def create_conv_block(
    in_channels: int, out_channels: int, kernel: int, dilation: int = 1
) -> nn.Sequential:
    """Return convolution, batch norm and ReLU, padded to preserve the input size."""
    padding = dilation * (kernel // 2)
    return nn.Sequential(
        nn.Conv2d(
            in_channels, out_channels, kernel, padding=padding, dilation=dilation, bias=False
        ),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def create_head(in_channels: int, out_channels: int = 1, kernel: int = 1) -> nn.Conv2d:
    """Return a convolution that outputs logits."""
    layer = nn.Conv2d(in_channels, out_channels, kernel, padding=kernel // 2)
    assert layer.bias is not None
    nn.init.constant_(layer.bias, PRIOR_LOGIT)
    return layer


def resample_features(features: Tensor, source_stride: int, target_stride: int) -> Tensor:
    """Downsample by average pooling, or upsample by bilinear interpolation."""
    if target_stride > source_stride:
        return F.avg_pool2d(features, target_stride // source_stride)
    if target_stride < source_stride:
        return F.interpolate(
            features, scale_factor=float(source_stride // target_stride), mode="bilinear"
        )
    return features
