import re
import subprocess
import sys
from pathlib import Path

from tests.support.pump import with_fault
from tests.support.service import Service

SCHEMATHESIS = [
    Path(sys.executable).with_name("schemathesis"),
    *(
        "--config-file",
        "parameters.toml",
        "run",
        "--phases",
        "fuzzing",
        "--max-examples",
        "15",
        "--seed",
        "1",
    ),
    *(
        "--checks",
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
    ),
    # One never ends, and the other takes only protobuf, which the decoders' property tests cover.
    *("--exclude-path", "/v1/events", "--exclude-path", "/api/v1/write"),
]


def fuzz(service, parameters, *options):
    folder = service.log.parent
    lines = (f'"{name}" = {value!r}' for name, value in {"query.wait": 0, **parameters}.items())
    (folder / "parameters.toml").write_text("\n".join(["[parameters]", *lines]))
    command = [*SCHEMATHESIS, *options, f"{service.url}/openapi.json"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_page_needs_no_other_host(api):
    links = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and api.get(link).status_code == 200 for link in links)


def test_generated_requests_get_the_documented_replies(tmp_path):
    with Service(tmp_path) as service:
        version = service.api.feed("pump", with_fault(600, 570, 600))["version"]
        service.api.put(f"/v1/streams/pump/snapshots/{version}/pin")
        (incident,) = service.api.incidents("pump")
        known = {"path.stream": "pump", "path.version": version, "path.id": incident["id"]}

        fuzz(
            service, known, "--exclude-method", "DELETE", "--exclude-method", "PUT"
        )  # so that it stays there
        assert service.api.get("/v1/streams/pump").status_code == 200
        fuzz(service, {})
    assert "Traceback" not in service.log.read_text()
