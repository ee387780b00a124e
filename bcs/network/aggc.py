"""The Attention-Guided Global Context module, AGGC (equations 3 to 7, in that order)."""

from torch import Tensor, nn

from bcs.network.global_context import GlobalContext
from bcs.network.outputs import AGGCOutput, Unit
from bcs.network.spatial_attention import SpatialAttention, apply_residual_gate


class AGGC(nn.Module):
    """Applies spatial attention, boundary attention and global context to one level."""

    def __init__(self, channels: int, context_pooling: int) -> None:
        super().__init__()
        self.spatial_attention = SpatialAttention()
        self.global_context = GlobalContext(channels, context_pooling)

    def forward(
        self, features: Tensor, boundary: Tensor, disabled_units: frozenset[Unit] = frozenset()
    ) -> AGGCOutput:
        attention = self.spatial_attention(features)  # (3)
        if Unit.SPATIAL_ATTENTION not in disabled_units:
            features = apply_residual_gate(features, attention.sigmoid())  # (4)
        if Unit.BOUNDARY_ATTENTION not in disabled_units:
            features = apply_residual_gate(features, boundary)  # (5)
        context_features, affinity = self.global_context(features)  # (6, 7)
        if Unit.GLOBAL_CONTEXT not in disabled_units:
            features = context_features
        return AGGCOutput(attention, affinity, features)
