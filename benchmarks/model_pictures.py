"""Draws the pictures in docs/models.md.

python -m benchmarks.model_pictures
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

from eigenstream import ICA, Autoencoder, ConvAutoencoder, Curvilinear, IncrementalPCA, KernelPCA
from tests.support.shapes import feed, parabola, rings, sources, spiral_sheet, waves

FOLDER = Path(__file__).parents[1] / "docs" / "images"
BLUE, ORANGE, GREY = "#2563eb", "#ea580c", "#9ca3af"


def panels(*titles, height=2.6):
    figure, axes = plt.subplots(1, len(titles), figsize=(9, height), layout="constrained")
    for axis, title in zip(axes, titles, strict=True):
        axis.set(title=title, xticks=[], yticks=[])
    return figure, axes


def draw_rings():
    rows, ring = rings(1500)
    figure, axes = panels("Two rings", "pca", "kernel_pca")
    for axis, points in zip(
        axes,
        [rows, *(feed(kind(2), rows).transform(rows) for kind in (IncrementalPCA, KernelPCA))],
        strict=True,
    ):
        axis.scatter(*points.T, s=4, c=np.where(ring, ORANGE, BLUE))
    return figure


def draw_sheet():
    rows, (unseen, along) = spiral_sheet(5000)[0], spiral_sheet(1500, seed=1)
    figure, axes = panels("A spiral sheet, from its edge", "pca", "curvilinear")
    codes = [feed(kind(2), rows, 500).transform(unseen) for kind in (IncrementalPCA, Curvilinear)]
    for axis, points in zip(axes, [unseen[:, [0, 2]], *codes], strict=True):
        axis.scatter(*points.T, s=4, c=along)
    return figure


def draw_sources():
    rows = sources(8000) @ np.random.default_rng(3).normal(size=(3, 3))
    figure, axes = panels("Three sensors", "pca", "ica")
    codes = [feed(kind(3), rows).transform(rows) for kind in (IncrementalPCA, ICA)]
    for axis, signals in zip(axes, [rows, *codes], strict=True):
        axis.plot((signals / signals.std(axis=0))[:250] + 6 * np.arange(3), color=BLUE, linewidth=0.8)
    return figure


def draw_parabola():
    known, midpoints = parabola()
    network = Autoencoder(1, hidden=(12,), batch_size=81, steps=0, fit_steps=5000)
    figure, axes = panels("Points to learn", "pca: rows and reconstructions", "autoencoder")
    axes[0].scatter(*known.T, s=6, color=GREY)
    for axis, model in zip(axes[1:], (IncrementalPCA(1), network), strict=True):
        axis.scatter(*midpoints.T, s=20, color=GREY)
        axis.scatter(*model.fit(known).inverse_transform(model.transform(midpoints)).T, s=5, color=BLUE)
    return figure


def draw_waveform():
    history, rows = waves(5000), np.vstack([waves(163, seed=1), waves(120, period=12.1, seed=2)])
    figure, axes = panels("A cycle speeds up", "autoencoder: error", "conv_autoencoder: error")
    axes[0].plot(rows[:, 0], color=BLUE, linewidth=0.8)
    for axis, model in zip(axes[1:], (Autoencoder(1), ConvAutoencoder()), strict=True):
        axis.plot(feed(model, history).reconstruction_error(rows), color=BLUE, linewidth=0.8)
    for axis in axes:
        axis.axvline(163, color=ORANGE, linewidth=1)
    return figure


if __name__ == "__main__":
    plt.rcParams.update({"axes.titlesize": 11, "axes.edgecolor": GREY})
    FOLDER.mkdir(parents=True, exist_ok=True)
    for draw in (draw_rings, draw_sheet, draw_sources, draw_parabola, draw_waveform):
        canvas = draw().canvas
        canvas.draw()
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").quantize(64)
        picture.save(FOLDER / f"models-{draw.__name__.removeprefix('draw_')}.png", optimize=True)
