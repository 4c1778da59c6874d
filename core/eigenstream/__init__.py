"""Online dimensionality reduction and anomaly detection.

Names are imported when first used, so that importing the package loads neither NumPy, scikit-learn nor torch.
"""

import importlib
from typing import TYPE_CHECKING

from eigenstream.errors import EigenstreamError, InputError, LimitError, StateError

if TYPE_CHECKING:
    from eigenstream.batch import Batch as Batch
    from eigenstream.detection.detector import Detector as Detector
    from eigenstream.detection.settings import Settings as Settings
    from eigenstream.detection.snapshot import Snapshot as Snapshot
    from eigenstream.detection.snapshot import load as load
    from eigenstream.models.autoencoder import Autoencoder as Autoencoder
    from eigenstream.models.cca import CanonicalCorrelation as CanonicalCorrelation
    from eigenstream.models.conv_autoencoder import ConvAutoencoder as ConvAutoencoder
    from eigenstream.models.curvilinear import Curvilinear as Curvilinear
    from eigenstream.models.ica import ICA as ICA
    from eigenstream.models.kernel_pca import KernelPCA as KernelPCA
    from eigenstream.models.pca import IncrementalPCA as IncrementalPCA
    from eigenstream.models.tsne import tsne_map as tsne_map

_MODULES = {
    "Autoencoder": "models.autoencoder",
    "CanonicalCorrelation": "models.cca",
    "ConvAutoencoder": "models.conv_autoencoder",
    "Curvilinear": "models.curvilinear",
    "ICA": "models.ica",
    "KernelPCA": "models.kernel_pca",
    "tsne_map": "models.tsne",
    "Batch": "batch",
    "Detector": "detection.detector",
    "IncrementalPCA": "models.pca",
    "Settings": "detection.settings",
    "Snapshot": "detection.snapshot",
    "load": "detection.snapshot",
}

__all__ = ["EigenstreamError", "InputError", "LimitError", "StateError"]
__all__ += list(_MODULES)

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return __all__
