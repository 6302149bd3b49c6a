"""Changes of light, made on the device, so that the encoder meets more than the simulator drew."""

import torch
from torch import Tensor
from torch.nn import functional as F

LIGHTS = 16  # random numbers that relight one image


def relight(images: Tensor, lights: Tensor, grain: Tensor) -> Tensor:
    """Change colour balance, exposure, shading, sharpness and noise. Half the images change only a little.

    `lights` (B, LIGHTS) and `grain`, shaped like the images, are standard normal noise.
    """
    strong, blur, exposure, noisy, balance, shade = lights[..., None, None].split([1, 1, 1, 1, 3, 9], 1)
    images = images.contiguous()
    strength = torch.where(strong > 0, 1.0, 0.15)
    shading = F.interpolate(shade.reshape(-1, 1, 3, 3), images.shape[2:], mode="bilinear")
    # Three times as fast as avg_pool2d on a CPU.
    blurred = F.pad(images, (1, 1, 1, 1), "replicate")
    blurred = blurred[..., :-2] + blurred[..., 1:-1] + blurred[..., 2:]
    blurred = (blurred[..., :-2, :] + blurred[..., 1:-1, :] + blurred[..., 2:, :]) / 9
    images = torch.lerp(images, blurred, (0.3 * strength * blur).clamp(0, 0.7))
    gain = (strength * (0.12 * exposure + 0.06 * balance + 0.04 * shading - 0.05)).exp()
    return (images * gain + 0.015 * strength * noisy * grain).clamp(0, 1)
