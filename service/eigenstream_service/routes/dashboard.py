"""The dashboard's files. They hold no data, so they need no token; the page asks for one when the API does."""

import base64
import gzip
import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from jinja2 import Template

router = APIRouter(include_in_schema=False)

FOLDER = Path(__file__).parents[1] / "static"
MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".svg": "image/svg+xml",
    ".woff2": "font/woff2",
}
LIBRARIES = {
    "htm": "vendor/htm/htm.mjs",
    "preact": "vendor/preact/preact.mjs",
    "preact/hooks": "vendor/preact/hooks.mjs",
    "uplot": "vendor/uplot/uPlot.esm.js",
}
POLICY = (
    "default-src 'none'; script-src 'self' 'sha256-{import_map}'; style-src 'self'; img-src 'self'; "
    "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)


@dataclass(frozen=True)
class Site:
    """Files are served under a digest of them all, so a browser keeps them and never mixes two releases."""

    digest: str
    files: dict[str, bytes]
    page: str
    policy: str


@router.get("/")
async def get_dashboard() -> Response:
    site = _site()
    headers = {
        "Content-Security-Policy": site.policy,
        "Cache-Control": "no-cache",
        "Referrer-Policy": "no-referrer",
    }
    return Response(site.page, headers=headers, media_type="text/html")


@router.get("/static/{digest}/{name:path}")
async def get_dashboard_file(request: Request, digest: str, name: str) -> Response:
    site = _site()
    if name not in site.files:
        raise HTTPException(404)
    # During a rolling upgrade, the page may have come from a process of another release.
    lifetime = "max-age=31536000, immutable" if digest == site.digest else "no-store"
    content, headers = site.files[name], {"Cache-Control": lifetime, "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        content, headers["Content-Encoding"] = _gzipped(name), "gzip"
    return Response(content, headers=headers, media_type=MEDIA_TYPES[Path(name).suffix])


@cache
def _site() -> Site:
    paths = sorted(path for path in FOLDER.rglob("*") if path.suffix in MEDIA_TYPES)
    files = {path.relative_to(FOLDER).as_posix(): path.read_bytes() for path in paths}
    digest = hashlib.sha256(b"".join(name.encode() + data for name, data in files.items())).hexdigest()[:12]
    root = f"./static/{digest}"  # relative, so that a proxy may put the service under a path
    import_map = json.dumps({"imports": {name: f"{root}/{path}" for name, path in LIBRARIES.items()}})
    template = Template((FOLDER / "index.html").read_text(encoding="utf-8"))
    page = template.render(root=root, import_map=import_map, files=files)
    signature = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    return Site(digest, files, page, POLICY.format(import_map=signature))


@cache
def _gzipped(name: str) -> bytes:
    return gzip.compress(_site().files[name], compresslevel=6)
