"""BCS-Net in PyTorch, with one module for each unit of the paper.

Nothing is imported here, so that `bcs.network.config` can be imported without loading torch.
"""
