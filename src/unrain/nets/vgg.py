"""The first layers of VGG16 (Simonyan and Zisserman, 2015), frozen, for the perceptual losses."""

from torch import Tensor, nn
from torch.nn import functional as F

from unrain.nets.imagenet import ImageNetWeights, normalised

WEIGHTS = ImageNetWeights(
    title="VGG16",
    repository="timm/vgg16.tv_in1k",
    sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    megabytes=528,
    cached_as="vgg16-relu2_2",
)
_LAYERS = (0, 2, 5, 7)  # conv1_1 to conv2_2, as that file numbers them


class PerceptualLoss(nn.Module):
    """Mean squared difference at relu2_2: MARR-GAN's equation 8 and IDN-CGAN's equation 9."""

    def __init__(self) -> None:
        super().__init__()
        names = [f"features.{number}.{part}" for number in _LAYERS for part in ("weight", "bias")]
        # Buffers that do not persist: they follow the device, but stay out of a run's state.
        for name, tensor in WEIGHTS.read(names).items():
            self.register_buffer(name.replace(".", "_"), tensor, persistent=False)

    def forward(self, output: Tensor, clean: Tensor) -> Tensor:
        return F.mse_loss(self.features(output), self.features(clean))

    def features(self, picture: Tensor) -> Tensor:
        x = self._layer(2, self._layer(0, normalised(picture.float())))
        return self._layer(7, self._layer(5, F.max_pool2d(x, 2)))

    def _layer(self, number: int, x: Tensor) -> Tensor:
        weight, bias = (self.get_buffer(f"features_{number}_{part}") for part in ("weight", "bias"))
        return F.relu(F.conv2d(x, weight, bias, padding=1), inplace=True)
