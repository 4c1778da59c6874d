"""A t-SNE map of a bounded sample of rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.manifold import TSNE

from eigenstream.batch import Floats
from eigenstream.errors import InputError
from eigenstream.models.arrays import Indices, fill_missing
from eigenstream.models.options import TSNEOptions
from eigenstream.models.pca import IncrementalPCA

_MOST_DIMENSIONS = 30


class Map(NamedTuple):
    """The positions of the rows that were chosen, ascending, and a point in the plane for each."""

    rows: Indices
    points: Floats


def tsne_map(rows: ArrayLike, options: TSNEOptions | None = None) -> Map:
    """Lay rows out in the plane so that similar ones lie together (van der Maaten and Hinton, 2008).

    Features are standardised, and a missing reading counts as the mean. It takes seconds, cannot place later
    rows, and the distances between clusters mean little.
    """
    options, values = options or TSNEOptions(), np.asarray(rows, dtype=np.float64)
    if values.ndim != 2 or len(values) < 2 or not values.shape[1]:
        raise InputError(f"A map needs a table of at least 2 rows, got shape {values.shape}.")
    chosen = np.sort(np.random.default_rng(options.random_state).permutation(len(values))[: options.max_rows])
    sample = values[chosen].clip(-1e100, 1e100)
    pca = IncrementalPCA(_MOST_DIMENSIONS, standardize=True)
    codes = pca.fit_transform(fill_missing(sample, sample))
    if not pca.explained_variance_[0]:
        return Map(chosen, np.zeros((len(chosen), 2)))
    start = np.pad(codes, ((0, 0), (0, 1)))[:, :2] * (1e-4 / codes[:, 0].std())
    perplexity = min(options.perplexity, (len(chosen) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, init=start, max_iter=500, random_state=options.random_state)
    return Map(chosen, tsne.fit_transform(codes).astype(np.float64))
