"""Start-up against a Redis of the operator's own: its settings, passwords and TLS."""

import subprocess

import pytest

from benchmarks.faults.rig import Processes, Rig, kill
from eigenstream_store import keys
from tests.support.needs import program
from tests.support.servers import PASSWORD, Server
from tests.support.service import Api, free_port, run


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("connecting")) as started:
        yield started


@pytest.fixture(scope="module")
def server(processes):
    return Server(processes)


@pytest.fixture(scope="module")
def secured(processes):
    """A server that also speaks TLS, with the URL of that and its certificate."""
    certificate, key, port = processes.folder / "redis.crt", processes.folder / "redis.key", free_port()
    subject = ["-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1"]
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
    command = [program("openssl"), "req", "-x509", *new_key, *subject, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    server = Server(
        processes, tls_port=port, tls_cert_file=certificate, tls_key_file=key, tls_auth_clients="no"
    )
    return server, f"rediss://:{PASSWORD}@127.0.0.1:{port}", certificate


def refusal(url, *options):
    ended = run("up", "--port", 0, "--redis-url", url, *options)
    assert ended.returncode == 1
    assert PASSWORD not in ended.stdout + ended.stderr
    [line] = ended.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("name", "value", "needed"),
    [
        ("maxmemory-policy", "allkeys-lru", "noeviction"),
        ("appendfsync", "everysec", "always"),
        ("appendonly", "no", "yes"),
    ],
)
def test_a_setting_that_would_lose_data_is_refused_by_name(server, name, value, needed):
    server.client.config_set(name, value)
    try:
        assert f"`{name} {value}`, which can lose accepted rows. Set `{name} {needed}`" in refusal(server.url)
    finally:
        server.client.config_set(name, needed)


def test_eviction_is_refused_where_config_is_hidden_and_loss_is_accepted(processes):
    server = Server(processes, maxmemory_policy="volatile-lru")
    server.client.execute_command("ACL", "SETUSER", "default", "-config")
    assert "maxmemory-policy volatile-lru" in refusal(server.url, "--accept-data-loss")


def test_a_replica_is_refused(processes, server):
    replica = Server(processes)
    replica.client.replicaof("127.0.0.1", server.port)
    assert "replica" in refusal(replica.url)


def test_newer_data_is_refused(server):
    server.client.set(keys.of_home("format"), 99)
    try:
        assert "format 99" in refusal(server.url)
    finally:
        server.client.delete(keys.of_home("format"))


def test_a_wrong_password_is_named_and_not_shown(server):
    assert "password" in refusal(server.url.replace(PASSWORD, PASSWORD + "-not"))


def test_a_malformed_url_is_not_shown():
    assert "should look like" in refusal(f"redis://:{PASSWORD}@127.0.0.1:port")


def test_an_untrusted_certificate_is_named(secured):
    assert "certificate" in refusal(secured[1])


def test_tls_with_a_password_works_and_an_outage_shows_no_secret(processes, secured):
    server, url, certificate = secured
    rig = Rig(processes, f"{url}?ssl_ca_certs={certificate}", server.client)
    rig.start(apis=1, workers=1)
    with Api(*rig.apis) as api:
        assert api.push("pump", [[1.0]], params={"wait": True}).is_success
        assert api.scored("pump")["rows_scored"] == 1
        kill(server.process)
        replies = [api.push("pump", [[1.0]]), api.get("/readyz"), api.get("/metrics"), api.get("/v1/streams")]
    assert [(reply.status_code, "retry-after" in reply.headers) for reply in replies] == [(503, True)] * 4
    rig.stop_worker(*rig.workers)
    assert PASSWORD not in processes.logs() + "".join(reply.text for reply in replies)
    assert "Traceback" not in processes.logs()
