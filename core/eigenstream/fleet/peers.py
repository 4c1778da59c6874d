"""How unlike its peers each member is: the distance to its nearest ones, against the usual such distance.

The distance from the centre would not do, as idle and saturated servers are far from it and still ordinary.
"""

from dataclasses import dataclass

import numpy as np

from eigenstream.batch import Floats
from eigenstream.fleet.space import Space

UNLIKE_FROM = 3.0
MEMBERS_PER_PEER = 50  # so a clique of under 2% of the members does not vouch for itself


@dataclass(frozen=True)
class Comparison:
    """One entry for each member."""

    codes: Floats
    unlikeness: Floats
    peer_readings: Floats  # the mean of its nearest peers, in the features' own units
    differences: Floats  # from that, in standard deviations


def compare(space: Space, places: Floats) -> Comparison:
    """`places` has one row of typical readings for each member."""
    standardised = space.standardise(places)
    if len(places) > 1:
        distances, nearest = _nearest(standardised @ space.whitener, 1 + len(places) // MEMBERS_PER_PEER)
        unlikeness = distances / _usual(distances)
        peers = np.array([standardised[rows].mean(axis=0) for rows in nearest])
    else:
        unlikeness, peers = np.zeros(len(places)), standardised
    differences = np.where(np.isnan(places), 0.0, standardised - peers)
    return Comparison(
        standardised @ space.components.T, unlikeness, space.mean + peers * space.scale, differences
    )


def _usual(distances: Floats) -> float:
    """In pooled standard deviations. The floor is lower among few, where an odd member stretches the space."""
    return max(float(np.median(distances)), float(np.clip(0.2 * len(distances) ** 0.5, 0.5, 0.75)))


def _nearest(points: Floats, count: int) -> tuple[Floats, np.ndarray]:
    """For each point, its `count` nearest others and the distance to the farthest of them."""
    squares = np.einsum("ij,ij->i", points, points)
    between = squares - 2 * points @ points.T  # a row's own square would not change its order
    np.fill_diagonal(between, np.inf)
    nearest = np.argpartition(between, count - 1, axis=1)[:, :count]
    return np.linalg.norm(points - points[nearest[:, -1]], axis=1), nearest
