"""The computations behind the Learn page: one forward pass with its intermediate tensors."""
