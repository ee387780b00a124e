"""The errors that end a run. This module does not import torch, so the pages can import it."""

from bcs.errors import BcsError


class PretrainedDownloadError(BcsError):
    """The encoder's pretrained weights could not be downloaded."""


class NonFiniteLossError(BcsError):
    """The loss or a weight became NaN or infinite."""

    def __init__(self, step: int) -> None:
        super().__init__(
            f"The loss stopped being finite at step {step}; "
            "start a new run with a lower `learning_rate`."
        )
