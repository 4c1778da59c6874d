"""A snapshot's PCA and dense autoencoder in forms that run without Python."""

from typing import TYPE_CHECKING, Literal

from eigenstream.errors import InputError

if TYPE_CHECKING:
    from eigenstream.detection.snapshot import Snapshot

Format = Literal["json", "onnx", "cpp"]
MEDIA_TYPES = {"json": "application/json", "onnx": "application/octet-stream", "cpp": "text/plain"}
SUFFIXES = {"json": ".json", "onnx": ".onnx", "cpp": ".hpp"}


def export(snapshot: Snapshot, format: Format = "json", model: str | None = None) -> bytes:
    """The snapshot's models as a file. ONNX holds one model, PCA by default; the others hold both."""
    from eigenstream.models.export.networks import networks_of
    from eigenstream.models.export.text import as_cpp, as_json

    if format not in MEDIA_TYPES:
        raise InputError(f'There is no format "{format}". Choose from: {", ".join(MEDIA_TYPES)}.')
    networks = networks_of(snapshot.models)
    if model is not None:
        if model not in networks:
            raise InputError(f'Model "{model}" cannot be exported. Choose from: {", ".join(networks)}.')
        networks = {model: networks[model]}
    about = {
        "version": snapshot.version,
        "rows_learned": snapshot.rows_learned,
        "features": list(snapshot.features),
    }
    if format == "onnx":
        from eigenstream.models.export.graph import as_onnx

        return as_onnx(model or "pca", networks[model or "pca"], about)
    return (as_json if format == "json" else as_cpp)(networks, about).encode()
