"""The core of a model: one network that always runs, or `auto`, which first looks for rain."""

import copy
import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats, resize
from unrain.restore.arguments import check_share, checked_kinds, checked_rgb
from unrain.restore.detect import Findings, chances_if_dry, detect, places_of_drops
from unrain.restore.guard import Unguarded, unguarded
from unrain.restore.network import Network, white_of
from unrain.restore.regions import Region, Regions
from unrain.restore.scale import Correction, Pass, choose_scale, correct, is_better_enlarged
from unrain.restore.two_views import TwoViews

_FULL_MASK = 0.2  # a change of this share of white, or more, is white in a mask
_SPARE = 0.75  # logits, for the difference between a reduced copy and the photo
_DEPTHS = {"uint8": cv2.CV_8U, "uint16": cv2.CV_16U, "float32": cv2.CV_32F}


@dataclass(frozen=True)
class Restored:
    pixels: np.ndarray
    found: tuple[str, ...]
    """The kinds of rain that were removed; none if `auto` found the picture dry."""
    mask: Bytes | None = None
    """H×W: where the rain was."""
    chances: Mapping[str, float] = field(default_factory=dict)
    """The detector's probability of each kind; empty where no detector was asked."""


class Restorer:
    """Works on one array. `unrain.Model` adds photo files and streams of frames."""

    def __init__(
        self,
        name: str,
        networks: Sequence[Network],
        *,
        larger: Sequence[Network] = (),
        window: Network | None = None,
        detector: Network | None = None,
        probe: Network | None = None,
        guard: Network | None = None,
        scale: float | None = None,
        fast: bool = True,
        sensitivity: float = 0.5,
    ) -> None:
        """The `networks` run in order: all of them, or those whose rain the `detector` finds.

        The `probe` checks the detector, and says where drops are. Where it finds the scene to be a
        blur, `window` removes them. What the `guard` marks is spared.
        Unless it is `fast`, the probe sees every picture, and each network is averaged with its
        counterpart among the `larger`, or else with itself, on a mirror image.
        """
        self.name = name
        self.detects = detector is not None
        self._networks, self._detector = networks, detector
        self._larger = larger or networks
        self._window, self._probe, self._guard = window, probe, guard
        self._scales = [scale] * len(networks)
        used = (*networks, *larger, window, detector, probe, guard)
        parts = [network.fingerprint for network in used if network]
        made_of = repr((parts, scale, fast, sensitivity))
        self.fingerprint = hashlib.sha256(made_of.encode()).hexdigest()
        self._fast, self.sensitivity = fast, sensitivity

    def restore(
        self,
        rgb: np.ndarray,
        *,
        strength: float = 1.0,
        mask: bool = False,
        keep: Region | Sequence[Region] = (),
        only: Region | Sequence[Region] = (),
    ) -> Restored:
        """Restore H×W×3 uint8, uint16 or floats in [0, 1], and say what was found."""
        check_share("strength", strength)
        given, rgb, regions = rgb, checked_rgb(rgb), Regions.of(keep, only)
        regions.check(*rgb.shape[:2])
        findings = self._findings(rgb)
        found = self.kinds if regions.only else self.decide(findings.chances)
        chances = findings.chances if self.detects else {}
        if not found or not strength:
            blank = np.zeros(rgb.shape[:2], np.uint8) if mask else None
            return Restored(given.copy(), found, blank, chances)
        if regions.only:  # the user knows better where the drops are
            findings = replace(findings, near_drops=None)
        correction = self._correct(rgb, found, findings)
        if (weight := regions.weight(*rgb.shape[:2])) is not None:
            np.multiply(correction.change, weight[..., None], out=correction.change)
        pixels = _apply(rgb, correction.change, strength)
        if pixels.dtype != given.dtype:  # untouched floats keep all their digits
            pixels = np.where(pixels == rgb, given, pixels.astype(given.dtype))
        where = _mask_of(correction, strength, weight) if mask else None
        return Restored(pixels, found, where, chances)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of rain that this model can remove."""
        return tuple(sorted({kind for network in self._networks for kind in network.info.kinds}))

    @property
    def device(self) -> str:
        """Where the networks run: "cpu", or a GPU such as "cuda"."""
        return getattr(self._networks[0], "device", "cpu")

    def decide(self, chances: Mapping[str, float]) -> tuple[str, ...]:
        """The kinds to remove, given what `detect` said."""
        return tuple(kind for kind in self.kinds if chances[kind] > 1 - self.sensitivity)

    def for_video(self) -> Self:
        """This model with the quick treatment, which is all that a frame can afford."""
        quick = copy.copy(self)
        quick._fast = True
        return quick

    def detect(self, rgb: np.ndarray) -> Mapping[str, float]:
        """The probability of each kind of rain. A named model takes its own kind for certain."""
        return self._findings(checked_rgb(rgb)).chances

    def plainly_dry(self, reduced: np.ndarray) -> Mapping[str, float] | None:
        """The chances, if a reduced copy shows that `restore` would find the photo dry."""
        if not (self._detector and self._probe):
            return None
        chances = chances_if_dry(
            self._detector, self._probe, checked_rgb(reduced), fast=self._fast, spare=_SPARE
        )
        if chances is None:
            return None
        odds = max(chance / (1 - chance) for chance in chances.values()) * math.exp(_SPARE)
        return chances if odds / (1 + odds) <= 1 - self.sensitivity else None

    def _findings(self, rgb: np.ndarray) -> Findings:
        if self._detector:
            return detect(self._detector, self._probe, rgb, fast=self._fast)
        return Findings(dict.fromkeys(self.kinds, 1.0))

    def sees_drops(self, frame: np.ndarray) -> np.ndarray:
        """A coarse map: True where the probe is sure of a drop, and everywhere without a probe."""
        return places_of_drops(self._probe, frame) if self._probe else np.ones((1, 1), bool)

    def fitted_to(self, frame: np.ndarray) -> Self:
        """This model with its working scales chosen once, on one frame, for a whole clip."""
        fitted, frame = copy.copy(self), checked_rgb(frame)
        fitted._scales = [
            scale or choose_scale(network, frame)
            for network, scale in zip(self._networks, self._scales, strict=True)
        ]
        return fitted

    def at_working_size(self, kind: str, shape: Sequence[int]) -> tuple[Self, tuple[int, int]]:
        """This model for frames reduced from `shape` to its working size, and that size."""
        place = next(n for n, network in enumerate(self._networks) if kind in network.info.kinds)
        scale = self._scales[place] or min(self._networks[place].info.working_side / min(shape), 1)
        fitted = copy.copy(self)
        fitted._scales = [max(scale, 1)] * len(self._networks)
        height, width = (max(round(side * min(scale, 1)), 1) for side in shape)
        return fitted, (height, width)

    def unguarded(
        self, rgb: np.ndarray, kinds: Sequence[str], *, sharp_water: bool = False
    ) -> Unguarded:
        """Where these kinds of rain may be removed."""
        if not self._guard:
            return Unguarded()
        running = (set(each.info.kinds) for each in self._networks)
        with_lamps = any("drops" in removes and removes & set(kinds) for removes in running)
        return unguarded(self._guard, rgb, with_lamps=with_lamps, white_lamps=sharp_water)

    def correction(
        self, rgb: np.ndarray, kinds: Sequence[str], free: Unguarded | None = None
    ) -> Floats:
        """H×W×3 to add to `rgb`, where 1 is white, to remove these kinds of rain."""
        return self._correct(checked_rgb(rgb), checked_kinds(kinds), Findings({}), free).change

    def _correct(
        self,
        rgb: np.ndarray,
        kinds: Sequence[str],
        findings: Findings,
        free: Unguarded | None = None,
    ) -> Correction:
        total: Correction | None = None
        free = free or self.unguarded(rgb, kinds, sharp_water=findings.sharp_water)
        for network, larger, scale in zip(self._networks, self._larger, self._scales, strict=True):
            if set(network.info.kinds) & set(kinds):
                so_far = _apply(rgb, total.change, 1) if total else rgb
                passes = self._passes(network, larger, findings, free)
                if not scale and not self._fast and is_better_enlarged(network, so_far):
                    scale = 2
                step = correct(passes, so_far, scale or choose_scale(network, so_far))
                if total:
                    np.add(total.change, step.change, out=total.change)
                total = total or step
        return total or Correction(np.zeros(rgb.shape, np.float32))

    def _passes(
        self, network: Network, larger: Network, findings: Findings, free: Unguarded
    ) -> list[Pass]:
        """The treatment: it depends on what the lens was focused on."""
        allowed = [free.letters]
        if "drops" in network.info.kinds:
            allowed.append(free.lamps)
        if network.info.kinds == ("drops",):
            allowed.append(findings.near_drops)
            if self._window and (blurred := findings.blurred_scene) is not None:
                if blurred.min() == 1:
                    return [Pass(TwoViews(self._window, self._window), [free.letters])]
                in_focus = Pass(network, [*allowed, 1 - blurred])
                return [Pass(self._window, [free.letters, blurred]), in_focus]
            if findings.sharp_water:  # the large network knows best the drops that are a blur
                larger = network
        return [Pass(network if self._fast else TwoViews(larger, network), allowed)]


def rain_mask(change: Floats, strength: float = 1.0) -> Bytes:
    """H×W: how much a correction changes each pixel, in its most changed colour."""
    red, green, blue = cv2.split(cv2.convertScaleAbs(change, alpha=255 * strength / _FULL_MASK))
    return np.maximum(np.maximum(red, green), blue)


def _mask_of(correction: Correction, strength: float, weight: Floats | None) -> Bytes:
    if correction.attention is None:
        return rain_mask(correction.change, strength)
    attention = resize(correction.attention, *correction.change.shape[:2])
    attention = attention if weight is None else attention * weight
    return np.asarray(cv2.convertScaleAbs(attention, alpha=255 * strength), np.uint8)


def _apply(rgb: np.ndarray, change: Floats, strength: float) -> np.ndarray:
    pixels = cv2.addWeighted(
        rgb, 1, change, strength * white_of(rgb), 0, dtype=_DEPTHS[rgb.dtype.name]
    )
    return pixels.clip(0, 1, out=pixels) if rgb.dtype.kind == "f" else pixels
