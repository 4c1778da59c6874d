import asyncio
import socket
import subprocess
import sys

import numpy as np
import pytest
from redis import Redis

from eigenstream import Detector
from eigenstream_cli.supervisor import FORK_NICENESS
from eigenstream_store.store import Store
from tests.support.pump import column, with_fault
from tests.support.service import Service, is_alive, path_of, run, wait_for

VALUES = with_fault(36_000, 20_000, 20_060)


def one_line(result):
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    return result.stderr


def checkpoint_of(service, stream):
    async def read():
        async with Store(service.redis_url) as store:
            return await store.turns.checkpoint(stream)

    return asyncio.run(read())


def test_a_taken_port_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken" in one_line(
            run("up", "--data", tmp_path, env={"EIGENSTREAM_PORT": str(port)})
        )


def test_a_folder_in_use_gets_one_line(service):
    assert "in use" in one_line(run("up", "--data", service.data, "--port", 0))


def test_an_unreachable_redis_gets_one_line_without_its_password(tmp_path):
    message = one_line(run("up", "--port", 0, "--redis-url", f"unix://:hunter2@{tmp_path}/none.sock"))
    assert "not answering" in message
    assert "hunter2" not in message


@pytest.mark.parametrize("ending", ["interrupt", "kill"])
def test_nothing_is_left_running(tmp_path, ending):
    service = Service(tmp_path / ("long-name-" * 12)).start()  # too long for a socket's path
    children = service.children()
    service.api.feed("a", [[1.0]])
    if ending == "interrupt":
        assert service.stop() == 0
        assert service.log.read_text().count("\n") == 1
    else:
        service.process.kill()
        service.process.wait()

    assert len(children) >= 4
    wait_for(lambda: not any(map(is_alive, children)))


def test_crashes_in_mid_stream_change_nothing(tmp_path):
    def send(start, end):
        for row in range(start, end, 500):
            response = service.api.push("a", VALUES[row : row + 500])
            assert response.json() == {"accepted": 500, "first_row": row}

    unbroken = Detector()
    expected = unbroken.process(VALUES)
    with Service(tmp_path) as service:
        service.api.feed("a", VALUES[:3000])
        send(3000, 12_000)
        service.children("worker")[0].kill()
        send(12_000, 20_000)
        service.api.feed("a", VALUES[20_000:20_030])  # with the incident open
        service.api.push("a", VALUES[20_030:20_500])
        send(20_500, 28_000)
        service.kill_everything()
        with max(service.data.glob("appendonlydir/*.incr.aof")).open("ab") as file:
            file.write(bytes(70_000))  # as a power cut can leave it
        service.start()
        send(28_000, 36_000)
        service.api.scored("a")
        scores, incidents = service.api.scores("a"), service.api.incidents("a")
    with service:
        assert checkpoint_of(service, "a") == unbroken.checkpoint()

    np.testing.assert_allclose(column(scores["score"]), expected.scores.score, rtol=1e-4)
    assert [(each["first_row"], each["last_row"]) for each in incidents] == [
        (each.first_row, each.last_row) for each in expected.incidents
    ]


def test_the_api_and_the_server_are_restarted(tmp_path):
    with Service(tmp_path) as service:
        service.api.feed("a", [[1.0]])
        (service.data / "appendonlydir/backup.incr.aof").write_bytes(b"someone's copy")
        (server,), (api,) = service.children("valkey"), service.children("api")
        server.suspend()
        away = service.api.push("a", [[2.0]], headers={"Idempotency-Key": "k"})
        assert (away.status_code, away.headers["Retry-After"]) == (503, "1")
        assert (service.api.get("/healthz").status_code, service.api.get("/readyz").status_code) == (200, 503)
        server.kill()
        api.kill()
        wait_for(lambda: not api.is_running())  # until it is reaped, a thread may still hold our connection

        wait_for(lambda: service.api.push("a", [[2.0]], headers={"Idempotency-Key": "k"}).is_success)
        service.api.scored("a")
        assert service.api.json(f"{path_of('a')}/rows")["rows"] == [[1.0], [2.0]]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's forks cheaply")
def test_a_rewrite_gives_way_to_the_service(tmp_path):
    with Service(tmp_path, "--workers", 1) as service, Redis.from_url(service.redis_url) as redis:
        service.api.feed("a", [[1.0]])
        (server,) = service.children("valkey")
        redis.config_set("rdb-key-save-delay", 500_000)  # microseconds, so that it can be watched
        redis.bgrewriteaof()
        wait_for(lambda: [fork.nice() for fork in server.children()] == [FORK_NICENESS], 20)
        assert server.nice() < FORK_NICENESS
        redis.config_set("rdb-key-save-delay", 0)


def test_the_api_serves_the_models_without_torch(service, api, stream):
    api.feed(stream, VALUES[:500])
    api.post(f"{path_of(stream)}/transform?model=autoencoder", json=VALUES[:1].tolist()).raise_for_status()

    code = "import sys, eigenstream_service.app, eigenstream, httpx\n" + (
        f"snapshot = eigenstream.load(httpx.get('{service.url}{path_of(stream)}/snapshots/1').content)\n"
        "snapshot.transform([[1.0] * 6], 'autoencoder'); snapshot.score([[1.0] * 6])\n"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_help_loads_nothing_heavy():
    imported = run("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert not {"numpy", "torch", "fastapi", "pydantic", "redis", "httpx"} & {
        line.split("|")[-1].strip() for line in imported.splitlines()
    }
