"""A pydicom decoding plugin that passes compressed frames to imagecodecs.

The names `is_available` and `DECODER_DEPENDENCIES` are pydicom's plugin interface.
"""

from typing import Any

from pydicom import uid
from pydicom.pixels import get_decoder

PLUGIN = "imagecodecs"
CODECS = {
    uid.JPEGBaseline8Bit: "jpeg8",
    uid.JPEGExtended12Bit: "jpeg8",
    uid.JPEGLossless: "jpeg8",
    uid.JPEGLosslessSV1: "jpeg8",
    uid.JPEGLSLossless: "jpegls",
    uid.JPEGLSNearLossless: "jpegls",
    uid.JPEG2000Lossless: "jpeg2k",
    uid.JPEG2000: "jpeg2k",
    uid.HTJ2KLossless: "jpeg2k",
    uid.HTJ2KLosslessRPCL: "jpeg2k",
    uid.HTJ2K: "jpeg2k",
}
DECODER_DEPENDENCIES = dict.fromkeys(CODECS, (PLUGIN,))


def is_available(syntax: str) -> bool:
    return syntax in CODECS


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    import imagecodecs

    # Given `out`, the codec rejects a stream whose size differs from the checked header's.
    frame = bytearray(runner.rows * runner.columns * runner.bits_allocated // 8)
    decoded = getattr(imagecodecs, f"{CODECS[runner.transfer_syntax]}_decode")(encoded, out=frame)
    return decoded.astype(f"<u{runner.bits_allocated // 8}", copy=False).tobytes()


for _syntax in CODECS:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, "decode_frame"))
