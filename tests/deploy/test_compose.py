import json
import subprocess

import pytest
import yaml

from benchmarks.faults.rig import own_environment
from tests.support.containers import TOKEN, Containers, instructions
from tests.support.needs import ROOT, program


def configure(**variables):
    command = [program("docker-compose"), "--env-file", "/dev/null", "--profile", "monitoring", "config"]
    return subprocess.run(
        [*command, "--format", "json"],
        cwd=ROOT,
        env=own_environment() | variables,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def project():
    ended = configure(EIGENSTREAM_ADMIN_TOKEN=TOKEN)
    assert (ended.returncode, ended.stderr) == (0, "")
    return json.loads(ended.stdout)


def test_there_is_no_default_password():
    ended = configure()
    assert ended.returncode
    assert "required variable EIGENSTREAM_ADMIN_TOKEN" in ended.stderr


def test_only_what_asks_for_a_password_is_published_and_only_on_loopback(project):
    services = project["services"]
    published = {
        name: [port["host_ip"] for port in each["ports"]]
        for name, each in services.items()
        if "ports" in each
    }
    assert published == {"api": ["127.0.0.1"], "grafana": ["127.0.0.1"]}
    assert services["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"] == TOKEN


def test_what_is_mounted_exists(project):
    mounts = [mount for service in project["services"].values() for mount in service.get("volumes", ())]
    sources = [ROOT / mount["source"] for mount in mounts if mount["type"] == "bind"]
    assert sources
    assert [source for source in sources if not source.exists()] == []


def test_prometheus_scrapes_the_api_with_the_token(project):
    file = ROOT / "deploy/prometheus/prometheus.yml"
    subprocess.run([program("promtool"), "check", "config", "--syntax-only", file], check=True)
    configuration = yaml.safe_load(file.read_text())
    [job], [mounted] = configuration["scrape_configs"], project["services"]["prometheus"]["configs"]
    assert job["authorization"]["credentials_file"] == mounted.get("target", f"/{mounted['source']}")
    assert project["configs"][mounted["source"]]["content"] == TOKEN
    assert job["static_configs"] == [{"targets": ["api:8000"]}]
    assert all((file.parent / name).exists() for name in configuration["rule_files"])


def test_the_commands_make_a_working_service(project, tmp_path_factory):
    services, folder = project["services"], tmp_path_factory.mktemp("compose")
    with Containers(folder, {"/data": folder, "/redis": folder}) as containers:

        def start(name):
            variables = {
                key: value for key, value in services[name]["environment"].items() if value is not None
            }
            return containers.start(
                [*json.loads(*instructions("ENTRYPOINT")), *services[name]["command"]], variables
            )

        redis = containers.start(services["redis"]["command"], {})
        containers.wait_until_passing(["sh", "-c", *services["redis"]["healthcheck"]["test"][1:]], {})
        api, *others = map(start, ("api", "worker", "notifier"))
        containers.check_service(api)
        containers.wait_until_passing(services["api"]["healthcheck"]["test"][1:], {})
        containers.stop(api, *others, redis)
