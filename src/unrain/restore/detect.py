"""Decide which kinds of rain a picture has, where, and what the lens was focused on.

The detector is small and quick, and sees hairline streaks, but takes fur and coins for rain. The
probe knows what such things are. A coarse look of the probe settles most pictures; the others get
a full look, and then a close one. Every limit is stored in the file of the network that it is for.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from unrain.arrays import Floats, centre_crop, halved_towards, ramp, rescaled, resize
from unrain.restore.evidence import patch_wetness, wetness
from unrain.restore.network import Network, to_planes

OVERVIEW_SIDE = 1350
"""A picture is halved for as long as that leaves its shorter side at least this."""
_DOUBT = 2  # how far below even odds, in the detector's logits, drops get a second look
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Look:
    """What the probe saw. All are logits; the maps have one for each patch."""

    scores: Mapping[str, float]
    """For each kind of rain, all the evidence, the detector's included."""
    sharp_water: float
    blurred_scene: float
    drops: Floats
    detail: Floats
    """Where the scene itself has sharp detail."""


@dataclass(frozen=True)
class Findings:
    chances: Mapping[str, float]
    near_drops: Floats | None = None
    """A coarse map: 1 at and beside drops, 0 where the glass is surely clear; if it is known."""
    sharp_water: bool = False
    blurred_scene: Floats | None = None
    """If the lens is focused on the glass, a coarse map: 1 where all that is sharp is water."""


def detect(detector: Network, probe: Network | None, rgb: np.ndarray, *, fast: bool) -> Findings:
    """With `fast`, the probe is asked only where the detector is unsure."""
    rgb = halved_towards(rgb, OVERVIEW_SIDE)
    logits = detector_logits(detector, rgb)
    if not probe or (fast and _is_plain(logits, detector.info.thresholds)):
        return Findings(_chances(logits))
    return _probed(probe, rgb, logits, spare=0)


def chances_if_dry(
    detector: Network, probe: Network, rgb: np.ndarray, *, fast: bool, spare: float
) -> Mapping[str, float] | None:
    """As `detect` gives them, but a quick look counts only with `spare` logits to spare.

    None, at once, if the picture is probably wet: it will be looked at again in full.
    """
    rgb = halved_towards(rgb, OVERVIEW_SIDE)
    logits = detector_logits(detector, rgb)
    if fast and max(logits.values()) + spare < detector.info.thresholds["surely dry"]:
        return _chances(logits)
    return None if max(logits.values()) > 0 else _probed(probe, rgb, logits, spare).chances


def _probed(probe: Network, rgb: np.ndarray, logits: Mapping[str, float], spare: float) -> Findings:
    limits = probe.info.thresholds
    seen = _look(probe, rgb, logits, probe.info.config["glance"])
    margins = {kind: margin + spare for kind, margin in _margins(seen, logits, limits).items()}
    if not _settles(margins, logits, limits):
        seen = full_look(probe, rgb, logits)
    blurred = None
    if seen.blurred_scene > limits["blurred scene"]:
        blurred = 1 - _nearby(seen.detail, limits["plain patch"], limits["detailed patch"])
    return Findings(
        _chances(_margins(seen, logits, limits)),
        near_drops=_nearby(seen.drops, limits["clear patch"], limits["wet patch"]),
        sharp_water=seen.sharp_water > limits["sharp water"],
        blurred_scene=blurred,
    )


def _chances(logits: Mapping[str, float]) -> dict[str, float]:
    return {kind: float(1 / (1 + np.exp(-logit))) for kind, logit in logits.items()}


def _margins(
    seen: Look, logits: Mapping[str, float], limits: Mapping[str, float]
) -> dict[str, float]:
    """The thresholds guard dry photos, so a second kind of rain in a wet one needs less."""
    margins = {kind: score - limits[kind] for kind, score in seen.scores.items()}
    wettest = max(margins, key=margins.__getitem__)
    for kind in margins.keys() - {wettest}:
        if margins[wettest] > limits["glanced wet"] and logits[kind] > limits["detector insists"]:
            margins[kind] += limits["second kind"]
    return margins


def _nearby(logits: Floats, start: float, end: float) -> Floats:
    """From 0 to 1, by the highest logit among each patch and its neighbours."""
    return ramp(cv2.dilate(logits, _NEIGHBOURS), start, end)


def _is_plain(logits: Mapping[str, float], limits: Mapping[str, float]) -> bool:
    sure = [kind for kind, logit in logits.items() if logit > limits[f"surely {kind}"]]
    others = [logit for kind, logit in logits.items() if kind not in sure]
    return all(logit < (0 if sure else limits["surely dry"]) for logit in others)


def _settles(
    margins: Mapping[str, float], logits: Mapping[str, float], limits: Mapping[str, float]
) -> bool:
    """Whether a glance leaves no kind in doubt. It is too coarse to overrule the detector."""
    unsure = [kind for kind, margin in margins.items() if margin < limits["glanced wet"]]
    dry_below = limits["glanced one kind" if len(unsure) < len(margins) else "glanced dry"]
    return all(
        margins[kind] < dry_below and logits[kind] <= limits["detector insists"] for kind in unsure
    )


def detector_logits(detector: Network, rgb: np.ndarray) -> dict[str, float]:
    """For each kind, with 0 at even odds."""
    overview = min(detector.info.working_side / min(rgb.shape[:2]), 1)
    logits = _logits(detector, rescaled(rgb, overview))

    def look_closer(kind: str, scale: float, discount: float) -> None:
        """A part of the picture is weaker evidence than the whole, hence the discount."""
        span = round(detector.info.working_side / scale)
        middle = rescaled(centre_crop(rgb, span, span), scale)
        logits[kind] = max(logits[kind], _logits(detector, middle)[kind] - discount)

    if overview < 0.6:  # fine streaks vanish from so small a copy
        look_closer("streaks", min(2.5 * overview, 1), discount=1)
    if -_DOUBT < logits["drops"] <= 0:  # a drop of three pixels could be any speck
        look_closer("drops", 2 * overview, discount=2.5)
    return logits


def _logits(detector: Network, rgb: np.ndarray) -> dict[str, float]:
    maps = detector(to_planes(rgb))[0]
    return {
        kind: wetness(kind, evidence) - detector.info.thresholds.get(kind, 0)
        for kind, evidence in zip(detector.info.kinds, maps, strict=True)
    }


def full_look(probe: Network, rgb: np.ndarray, logits: Mapping[str, float]) -> Look:
    patches, limits = probe.info.config["patches"], probe.info.thresholds
    seen = _look(probe, rgb, logits, patches)
    doubtful = [
        kind
        for kind, score in seen.scores.items()
        if limits[f"doubt {kind} from"] < score < limits[f"doubt {kind} to"]
        and (kind == "streaks" or logits[kind] > 0)  # up close, many a speck passes for a drop
    ]
    if not doubtful:
        return seen
    # Light rain and tiny drops show better at twice the size.
    middle = centre_crop(rgb, *((side + 1) // 2 for side in rgb.shape[:2]))
    closer = _look(probe, middle, logits, patches).scores
    means = {kind: (seen.scores[kind] + closer[kind]) / 2 for kind in doubtful}
    return replace(seen, scores={**seen.scores, **means})


def _look(probe: Network, rgb: np.ndarray, logits: Mapping[str, float], patches: int) -> Look:
    evidence, verdicts, places = probe(to_planes(in_patches(rgb, patches, probe.info.multiple)))
    *wet, subject, sharp_water, blurred_scene = verdicts.ravel().tolist()
    limits = probe.info.thresholds
    scores = {
        kind: verdict
        + limits["weight of patches"] * patch_wetness(kind, of_kind)
        + limits["weight of detector"] * logits[kind]
        - limits["weight of subject"] * max(subject - limits["subject"], 0)
        for kind, verdict, of_kind in zip(probe.info.kinds, wet, evidence, strict=True)
    }
    return Look(scores, sharp_water, blurred_scene, drops=places[0], detail=places[1])


def places_of_drops(probe: Network, rgb: np.ndarray) -> np.ndarray:
    view = in_patches(rgb, probe.info.config["patches"], probe.info.multiple)
    _, verdicts, places = probe(to_planes(view))
    limits, subject = probe.info.thresholds, verdicts.ravel()[len(probe.info.kinds)]
    return (places[0] > limits["sure patch"]) & (subject < limits["subject"])


def in_patches(rgb: np.ndarray, count: int, side: int) -> np.ndarray:
    """The whole picture as about `count` patches, so that any shape costs the same."""
    height, width = rgb.shape[:2]
    rows = min(max(round((count * height / width) ** 0.5), 1), count)
    method = cv2.INTER_AREA if rows * side < height else cv2.INTER_CUBIC
    rgb = halved_towards(rgb, min(height, width) * rows * side // height + 1)
    return resize(rgb, rows * side, max(round(count / rows), 1) * side, method)
