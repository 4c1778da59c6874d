import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.containers import TOKEN, Containers, instructions
from tests.support.needs import ROOT, program
from tests.support.service import free_port

SECRET = {"admin-token": TOKEN, "redis-password": "0123abcd"}


@pytest.fixture(scope="module")
def manifests():
    return subprocess.check_output([program("kustomize"), "build", ROOT / "deploy/kubernetes"], text=True)


@pytest.fixture(scope="module")
def objects(manifests):
    return list(yaml.safe_load_all(manifests))


@pytest.fixture(scope="module")
def pods(objects):
    templates = (each["spec"]["template"] for each in objects if "template" in each["spec"])
    return {each["metadata"]["labels"]["app.kubernetes.io/component"]: each for each in templates}


def resolve(pod):
    """A container's command and variables, with $(NAME) filled in from earlier variables as the kubelet does."""
    [container], variables = pod["spec"]["containers"], {}

    def expand(text):
        return re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], text)

    for each in container["env"]:
        variables[each["name"]] = expand(
            each.get("value") or SECRET[each["valueFrom"]["secretKeyRef"]["key"]]
        )
    command = container.get("command") or json.loads(*instructions("ENTRYPOINT"))
    return [*command, *map(expand, container["args"])], variables


def test_the_manifests_fit_the_schemas(manifests, objects, tmp_path):
    (file := tmp_path / "all.yaml").write_text(manifests)
    validator = Path(sys.executable).with_name("kubernetes-validate")
    assert subprocess.check_output([validator, "--strict", file], text=True).count(" passed ") == len(objects)


def test_no_pod_is_root_or_without_a_memory_limit(pods):
    assert pods.keys() == {"api", "worker", "notifier", "redis"}
    for pod in pods.values():
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert all(container["resources"]["limits"]["memory"] for container in pod["spec"]["containers"])


def test_each_service_finds_one_kind_of_pod_and_its_port(objects, pods):
    for service in (each["spec"] for each in objects if each["kind"] == "Service"):
        [pod] = (
            pod for pod in pods.values() if service["selector"].items() <= pod["metadata"]["labels"].items()
        )
        assert service["ports"][0]["targetPort"] == pod["spec"]["containers"][0]["ports"][0]["name"]


def test_the_commands_and_probes_make_a_working_service(objects, pods, tmp_path):
    places = {"/data": tmp_path, "eigenstream-redis": "127.0.0.1", "6379": free_port()}
    with Containers(tmp_path, places) as containers:
        command, variables = resolve(pods["redis"])
        redis = containers.start([*command, "--bind", "127.0.0.1"], variables)
        probe = pods["redis"]["spec"]["containers"][0]["readinessProbe"]
        containers.wait_until_passing(probe["exec"]["command"], variables)

        api, *others = (containers.start(*resolve(pods[role])) for role in ("api", "worker", "notifier"))
        [container] = pods["api"]["spec"]["containers"]
        metrics = containers.check_service(
            api,
            *(container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "liveness", "readiness")),
        )
        containers.stop(api, *others, redis)

    [scaler] = (each for each in objects if each["kind"] == "HorizontalPodAutoscaler")
    assert f"\n{scaler['spec']['metrics'][0]['external']['metric']['name']} " in metrics
