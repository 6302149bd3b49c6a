"""Pixels become slots.

Each pixel votes for its object's centre. Slots start at the peaks of the votes and compete for pixels, and
two that meet with no seam between them are one. The world model's prediction then says where to look.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, logit

from slotpush.planner.perception.segments import LEAST_AREA, bodies, grown

HALVES_APART = 3.0  # times the spread of the votes about each of two places


@dataclass(frozen=True)
class Grouping:
    """Lengths are in the segmenter's pixels."""

    faint: float = 0.15  # less coverage than this is noise, which over a whole image would outweigh an object
    separation: float = 2.0  # peaks nearer than this many times their votes' expected miss are one object
    seam: float = 0.62  # two slots are one if a seam along their border is less likely than this
    # Among this many slots that touch, a seam is likelier to be real, and this much is enough.
    pile: int = 3
    piled_seam: float = 0.35
    # Votes that lie this share of their slots' distance apart say nothing of a seam; and their weight.
    dissent: tuple[float, float] = (0.75, 3.0)
    most_slots: int = 64

    def __call__(
        self, coverage: np.ndarray, votes: np.ndarray, scatter: np.ndarray, seams: np.ndarray
    ) -> list[np.ndarray]:
        """Maps (H, W), and the offsets (2, H, W) from each pixel to its vote -> each slot's mask."""
        rows, columns = np.nonzero(coverage > self.faint)
        weights, ballots = coverage[rows, columns], np.stack([columns, rows], 1) + votes[:, rows, columns].T
        centres = self._peaks(ballots, weights, scatter[rows, columns], coverage.shape)
        if not len(centres):
            return []
        owners = np.zeros(coverage.shape, int)
        owners[rows, columns] = 1 + (ballots @ centres.T - np.square(centres).sum(1) / 2).argmax(1)
        owners = self._joined(self._cut(owners, seams, coverage > 0.5), seams, votes, coverage > 0.5)
        masks = []
        for owner in np.unique(owners[rows, columns]):
            masks += _wholes(bodies(coverage * (owners == owner)), votes, scatter, self.separation)
        return sorted(masks, key=np.sum, reverse=True)[: self.most_slots]

    def _peaks(
        self, ballots: np.ndarray, weights: np.ndarray, scatter: np.ndarray, shape: tuple[int, ...]
    ) -> np.ndarray:
        cells = np.ravel_multi_index(tuple(ballots.round().astype(int).T[::-1]), shape, mode="clip")
        taps = np.array([0.4, 0.8, 1.0, 0.8, 0.4], np.float32)
        tallies = (np.bincount(cells, values, shape[0] * shape[1]) for values in (weights, weights * scatter))
        density, misses = (
            cv2.sepFilter2D(t.astype(np.float32).reshape(shape), -1, taps, taps) for t in tallies
        )
        rows, columns = np.nonzero(
            (density > 0.7 * LEAST_AREA) & (density >= cv2.dilate(density, np.ones((5, 5))))
        )
        order = np.argsort(-density[rows, columns], kind="stable")[: 4 * self.most_slots]
        peaks = np.stack([columns, rows], 1)[order]
        widths = (misses[rows, columns] / density[rows, columns])[order]
        kept: list[int] = []
        for peak in range(len(peaks)):
            apart = np.linalg.norm(peaks[kept] - peaks[peak], axis=1)
            if (apart > np.maximum(self.separation * np.maximum(widths[kept], widths[peak]), 2.5)).all():
                kept.append(peak)
        return peaks[kept].astype(float)

    def _cut(self, owners: np.ndarray, seams: np.ndarray, solid: np.ndarray) -> np.ndarray:
        """Part a slot that a seam runs right through. If that is faint, `_joined` undoes it but in a pile."""
        clear = solid & (seams < min(0.75 * self.seam, self.piled_seam))
        for owner in np.unique(owners[solid & ~clear]):
            own = owners == owner
            _, cores, stats, _ = cv2.connectedComponentsWithStats(
                (own & clear).view(np.uint8), connectivity=4
            )
            large = 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > max(LEAST_AREA, 0.1 * own.sum()))
            if len(large) > 1 and cv2.connectedComponents(own.view(np.uint8))[0] == 2:
                nearest = np.argmin([_signed_distance(cores == core) for core in large], 0)
                owners = np.where(own & (nearest > 0), owners.max() + nearest, owners)
        return owners

    def _joined(
        self, owners: np.ndarray, seams: np.ndarray, votes: np.ndarray, solid: np.ndarray
    ) -> np.ndarray:
        """Join the neighbours with the faintest seam, again and again, while it is faint enough."""
        count, inner = owners.max() + 1, owners * solid
        lengths, sums = np.zeros((2, count, count))
        for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
            border = (inner[here] != inner[there]) & (inner[here] * inner[there] > 0)
            pairs = inner[here][border], inner[there][border]
            np.add.at(lengths, pairs, 1)
            np.add.at(sums, pairs, (seams[here][border] + seams[there][border]) / 2)
        lengths, sums, names = lengths + lengths.T, sums + sums.T, np.arange(count)
        rows, columns = np.nonzero(inner)
        terms = (None, columns, rows, *votes[:, rows, columns])
        tallies = np.stack([np.bincount(inner[rows, columns], term, count) for term in terms], 1)
        while True:
            means = expit(logit((sums + self.seam) / (lengths + 1)) + self._dissent(tallies))
            means[(lengths == 0) | np.eye(count, dtype=bool)] = 1
            if means.min() >= self.piled_seam:
                clusters = connected_components(lengths > 0)[1]
                means[np.bincount(clusters)[clusters] >= self.pile] = 1
            if means.min() >= self.seam:
                return names[owners]
            kept, lost = np.unravel_index(means.argmin(), means.shape)
            names[names == lost] = kept
            for table in (lengths, sums, lengths.T, sums.T, tallies):
                table[kept] += table[lost]
                table[lost] = 0

    def _dissent(self, tallies: np.ndarray) -> np.ndarray:
        """What each two slots' votes add to the logit of their seam. Two objects vote for their own middles.

        A row of `tallies` has a slot's area, and the sums of its pixels' places and of their offsets.
        """
        places, offsets = (tallies[:, 1:] / tallies[:, :1].clip(1)).view(complex).T
        shares = 1 + ((offsets[:, None] - offsets) / (places[:, None] - places + 1e-6)).real
        return np.asarray(self.dissent[1] * (shares.clip(0, 1.1) - self.dissent[0]))


def _wholes(
    parts: list[np.ndarray], votes: np.ndarray, scatter: np.ndarray, reach: float
) -> list[np.ndarray]:
    """One slot's separate parts stay together if they vote alike, as an object's do behind a nearer one."""
    if len(parts) < 2:
        return parts
    ballots, parts = votes + np.indices(scatter.shape)[::-1], sorted(parts, key=np.sum, reverse=True)
    centres = np.array([(ballots * part).sum((1, 2)) / part.sum() for part in parts])
    limit = reach * (scatter * parts[0]).sum() / parts[0].sum() + 2
    alike = np.linalg.norm(centres - centres[0], axis=1) < limit
    return [
        np.sum(parts, 0, where=alike[:, None, None]),
        *(p for p, a in zip(parts, alike, strict=True) if not a),
    ]


def halves(mask: np.ndarray, votes: np.ndarray | None) -> list[np.ndarray]:
    """A slot's two parts, if its pixels vote for two places that lie well apart; and else nothing."""
    solid = mask > 0.5
    if votes is None or solid.sum() < 4 * LEAST_AREA:
        return []
    ballots = (votes + np.indices(mask.shape)[::-1]).transpose(1, 2, 0)
    own = ballots[solid].astype(np.float32)
    along = cv2.PCAProject(own, *cv2.PCACompute(own, np.empty(0), maxComponents=1))
    sides = (along > (along.min() + along.max()) / 2).astype(np.int32)
    rounds = cv2.TERM_CRITERIA_MAX_ITER, 10, 0.0
    squares, sides, (a, b) = cv2.kmeans(own, 2, sides, rounds, 1, cv2.KMEANS_USE_INITIAL_LABELS)
    if np.hypot(*(a - b)) < HALVES_APART * np.sqrt(squares / len(own)) + 2:
        return []
    nearer = (ballots - (a + b) / 2) @ (a - b) > 0
    parts = [max(bodies(mask * side), key=np.sum, default=0 * mask) for side in (nearer, ~nearer)]
    return parts if min(map(np.sum, parts)) > 2 * LEAST_AREA else []


def as_expected(
    masks: Sequence[np.ndarray],
    expected: Sequence[np.ndarray],
    fills: np.ndarray | float,
    reach: float,
    votes: np.ndarray | None = None,
) -> list[np.ndarray]:
    """The slots, with one for each of the `expected` silhouettes that shows.

    If there are too many slots, one that is left over joins the silhouette that holds it. If there are
    too few, a silhouette takes its share of a slot that is too large. An object may be `reach` pixels from
    where it is expected, and is likely to show in the share `fills` of its silhouette.
    """
    masks = list(masks)
    if not masks or not len(expected):
        return masks
    seen, wanted = (np.reshape(each, (len(each), -1)).astype(np.float32) for each in (masks, expected))
    shared, areas, sizes = seen @ wanted.T, seen.sum(1), wanted.sum(1) + 1e-6
    places = np.indices(masks[0].shape, np.float32).reshape(2, -1).T
    apart = np.linalg.norm(
        (seen @ places / areas[:, None])[:, None] - wanted @ places / sizes[:, None], axis=2
    )
    alike = np.minimum(areas[:, None] / sizes, sizes / areas[:, None])
    fits = shared / (areas[:, None] + sizes - shared) + 0.5 * alike * (1 - apart / reach).clip(0)
    partners = {
        int(k): int(row)
        for row, k in zip(*linear_sum_assignment(fits, True), strict=True)
        if fits[row, k] > 0.1
    }
    spare = sorted(set(range(len(masks))) - set(partners.values()), key=lambda row: areas[row])
    for row in spare[: max(len(masks) - len(expected), 0)]:
        k = int(shared[row].argmax())
        within = masks[row][grown(expected[k], 2)].sum() > 0.6 * areas[row]
        if k in partners and within and masks[partners[k]].sum() + areas[row] < 1.15 * sizes[k]:
            masks[partners[k]], masks[row] = masks[partners[k]] + masks[row], 0 * masks[row]
    shown = sizes * fills
    # A speck stands for no object, unless one is expected to be that small.
    small = np.zeros(len(areas), bool)
    small[list(partners.values())] = [0.5 < areas[row] / shown[k] < 2 for k, row in partners.items()]
    lacking = len(expected) - ((areas > 0.2 * np.median(shown)) | small).sum()
    for k in [k for k in range(len(expected)) if k not in partners][: max(lacking, 0)]:
        # Its pixels are in a slot nearby that is too large for its own object.
        excess = {
            own: (masks[row].sum() - shown[own]) / shown[k]
            for own, row in partners.items()
            if apart[row, k] < 2 * reach or shared[row, k] > 0
        }
        if excess and excess[own := max(excess, key=excess.__getitem__)] > 0.2 and expected[k].any():
            mask = masks[partners[own]]
            share = min(0.9 * shown[k], mask.sum() - 0.85 * shown[own]) / mask.sum()
            taken = _portion(mask, share, expected[k], expected[own])
            # The votes know the border better, if they draw it nearly where the prediction does.
            voted = sorted(halves(mask, votes), key=lambda half: half[taken].sum() / half.sum())
            if not (voted and voted[1][taken].sum() > 0.5 * max(voted[1].sum(), mask[taken].sum())):
                voted = [mask * ~taken, mask * taken]
            masks[partners[own]] = voted[0]
            masks.append(voted[1])
    return [mask for mask in masks if mask.sum() >= LEAST_AREA / 2]


def _portion(mask: np.ndarray, share: float, taker: np.ndarray, keeper: np.ndarray) -> np.ndarray:
    """The pixels that one of two silhouettes takes of a mask that holds both objects.

    The prediction is a little off, so each silhouette moves onto its part, and they divide the mask again.
    """
    pixels = np.argwhere(mask > 0)
    fields = [(_signed_distance(each), np.argwhere(each).mean(0)) for each in (taker, keeper)]
    centres, weights = [centre for _, centre in fields], mask[mask > 0]
    for _ in range(5):
        ours, theirs = (
            map_coordinates(field, (pixels - centre + first).T, order=1, mode="nearest")
            for (field, first), centre in zip(fields, centres, strict=True)
        )
        taken = ours - theirs <= np.quantile((ours - theirs)[weights > 0.3 * weights.max()], max(share, 0))
        centres = [np.average(pixels, 0, weights * part + 1e-9) for part in (taken, ~taken)]
    portion = np.zeros(mask.shape, bool)
    portion[mask > 0] = taken
    return portion


def as_several(masks: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> list[np.ndarray]:
    """What shows on each side of a nearer object is two things, if two silhouettes are expected there."""
    parted = []
    for mask in masks:
        parts = bodies(mask)
        shares = np.array([[part[each].sum() / part.sum() for each in expected] for part in parts])
        several = len(parts) > 1 and shares.max(1).min() > 0.3 and shares.min(0).max() < 0.1
        parted += parts if several else [mask]
    return parted


def as_before(masks: Sequence[np.ndarray], regions: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Objects that are packed together, and look as they did, are parted where they were.

    A seam among prints is a close call, which a little noise decides the other way.
    """
    packed = [a for a in regions if any(b is not a and (grown(a, 1) & b).any() for b in regions)]
    if not packed:
        return list(masks)
    within = grown(np.any(packed, 0), 1)
    pooled = [mask[within].sum() > 0.9 * mask.sum() for mask in masks]
    whole = sum(compress(masks, pooled), np.zeros(within.shape, np.float32))
    owners = [region for region in packed if whole[region].mean() > 0.5]
    if len(owners) < 2:
        return list(masks)
    nearest = np.argmin([_signed_distance(region) for region in owners], 0)
    return [*compress(masks, np.logical_not(pooled)), *(whole * (nearest == k) for k in range(len(owners)))]


def as_large_as(masks: Sequence[np.ndarray], areas: np.ndarray) -> list[np.ndarray]:
    """From above, an object's area never changes. While slots are lacking and pixels are not, the slot that
    is most too large gives one end to the object that has none.
    """
    least = 0.4 * min(areas, default=0)  # a speck stands for no object
    masks, specks = [m for m in masks if m.sum() >= least], [m for m in masks if m.sum() < least]
    while 0 < len(masks) < len(areas):
        seen = np.array([mask.sum() for mask in masks])
        rows, partners = linear_sum_assignment(np.square(np.log(seen[:, None] / areas)))
        excess, wanted = seen[rows] - areas[partners], np.delete(areas, partners).min()
        if min(excess.max(), seen.sum() - areas[partners].sum()) < 0.5 * wanted:
            break
        row = rows[excess.argmax()]
        sums, (down, across) = cv2.moments(masks[row]), np.indices(masks[row].shape)
        axis = 0.5 * np.arctan2(2 * sums["mu11"], sums["mu20"] - sums["mu02"])
        along = across * np.cos(axis) + down * np.sin(axis)
        end = along < np.quantile(along[masks[row] > 0.3], min(wanted / seen[row], 0.5))
        masks[row : row + 1] = [masks[row] * end, masks[row] * ~end]
    return [mask for mask in (*masks, *specks) if mask.any()]


def _signed_distance(inside: np.ndarray) -> np.ndarray:
    outside, within = (
        cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (~inside, inside)
    )
    return outside - within
