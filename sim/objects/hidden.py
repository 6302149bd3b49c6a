"""What a camera cannot see of an object: a weight inside it, and the feet that it stands on."""

from dataclasses import replace

import numpy as np
import shapely

from slotpush.core.geometry import rotate
from slotpush.sim.objects.part import Part

STEADY = 0.15  # of an object's radius, between its centre of mass and the edge of its feet
_TRIES = 100


def with_weight(part: Part, ratio: float, reach: float, rng: np.random.Generator) -> Part:
    """Hide `ratio` times its mass, `reach` of the way from its centroid to its edge in a random direction."""
    spot = np.zeros(2)
    for _ in range(_TRIES):  # a hollow shape has directions in which there is nothing to hide it in
        ray = shapely.LineString([(0, 0), rotate(np.array([part.radius, 0]), rng.uniform(-np.pi, np.pi))])
        crossings = shapely.get_coordinates(ray.intersection(part.polygon.exterior))
        spot = reach * max(crossings, key=np.linalg.norm, default=spot)
        if shapely.contains_xy(part.polygon, *spot):
            break
    x, y = ((part.centre_of_mass + ratio * spot) / (1 + ratio)).tolist()
    return replace(part, mass=part.mass * (1 + ratio), centre_of_mass=(x, y), ballast=ratio / (1 + ratio))


def with_feet(part: Part, rng: np.random.Generator) -> Part:
    """On three or four feet, if a steady place is found for them."""
    centre, count = shapely.Point(part.centre_of_mass), rng.choice([3, 3, 4])
    for _ in range(_TRIES):
        spots = rng.uniform(-part.radius, part.radius, (40, 2))
        feet = spots[shapely.contains_xy(part.polygon, *spots.T)][:count]
        base = shapely.MultiPoint(feet).convex_hull
        if base.contains(centre) and base.boundary.distance(centre) > STEADY * part.radius:
            return replace(part, feet=tuple(feet))
    return part
