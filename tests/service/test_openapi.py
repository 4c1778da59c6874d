import re
import subprocess
import sys
from pathlib import Path

from tests.support.pump import with_fault
from tests.support.service import Service

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_page_needs_no_other_host(api):
    links = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and api.get(link).status_code == 200 for link in links)


def test_generated_requests_get_the_documented_replies(tmp_path):
    with Service(tmp_path) as service:
        version = service.api.feed("pump", with_fault(600, 570, 600))["version"]
        service.api.put(f"/v1/streams/pump/snapshots/{version}/pin")
        known = {
            "path.stream": "pump",
            "path.version": version,
            "path.id": service.api.incidents("pump")[0]["id"],
            "query.wait": 0,
        }
        (tmp_path / "known.toml").write_text(
            "[parameters]\n" + "".join(f'"{name}" = {value!r}\n' for name, value in known.items())
        )
        (tmp_path / "any.toml").write_text('[parameters]\n"query.wait" = 0\n')
        for config, more in (("known.toml", ["--exclude-method", "DELETE"]), ("any.toml", [])):
            command = [
                Path(sys.executable).with_name("schemathesis"),
                "--config-file",
                config,
                "run",
                f"{service.url}/openapi.json",
            ]
            options = [
                "--checks",
                CHECKS,
                "--phases",
                "fuzzing",
                "--max-examples",
                "15",
                "--seed",
                "1",
                "--exclude-path",
                "/v1/events",
            ]
            result = subprocess.run([*command, *options, *more], cwd=tmp_path, capture_output=True, text=True)
            assert result.returncode == 0, result.stdout + result.stderr
    assert "Traceback" not in service.log.read_text()
