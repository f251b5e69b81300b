"""Compare a restored picture with its clean twin. Both are uint8 RGB, height × width × 3."""

from unrain.metrics.information import vif
from unrain.metrics.perceptual_hash import hash_distance
from unrain.metrics.pixel_error import PSNR_CEILING, psnr
from unrain.metrics.protocols import Protocol
from unrain.metrics.structure import ssim, uqi

__all__ = ["PSNR_CEILING", "Protocol", "hash_distance", "psnr", "ssim", "uqi", "vif"]
