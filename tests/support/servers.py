"""Real Redis servers on loopback: lone ones, and a cluster with replicas."""

import subprocess

import redis

from benchmarks.faults.rig import answers, kill, wait_for
from tests.support.needs import program
from tests.support.service import free_port

PASSWORD = "s3cret-of-the-tests"
DURABLE = {"appendonly": "yes", "appendfsync": "always", "maxmemory": "256mb", "save": ""}


class Server:
    """The `redis-server` on PATH, with a password. Underscores in `settings` stand for hyphens."""

    def __init__(self, processes, **settings):
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}"
        folder = processes.folder / f"redis-{self.port}"
        folder.mkdir()
        place = {"bind": "127.0.0.1", "port": self.port, "dir": folder}
        settings = {**place, **DURABLE, "requirepass": PASSWORD, "masterauth": PASSWORD, **settings}
        arguments = [
            each for name, value in settings.items() for each in (f"--{name.replace('_', '-')}", value)
        ]
        self.process = processes.launch("redis", [program("redis-server"), *arguments])
        self.client = redis.Redis.from_url(self.url, protocol=2, socket_timeout=60)
        wait_for(lambda: answers(self.client), "Redis to start")

    def cluster(self, *arguments):
        return self.client.execute_command("CLUSTER", *arguments)

    @property
    def replication(self):
        return self.client.info("replication")


class Cluster:
    """Three primaries, each with a replica."""

    def __init__(self, processes):
        settings = {"cluster_enabled": "yes", "cluster_node_timeout": 3000, "repl_diskless_sync_delay": 0}
        self.nodes = [Server(processes, cluster_port=free_port(), **settings) for _ in range(6)]
        self.url = self.nodes[0].url
        self._assemble()
        self.client = redis.RedisCluster.from_url(self.url, protocol=2)

    def primaries(self):
        return [node for node in self.nodes if node.replication["role"] == "master"]

    def owner(self, slot):
        port = next(at[1] for first, last, at, *_ in self.nodes[0].cluster("SLOTS") if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def replica_of(self, primary):
        return next(node for node in self.nodes if node.replication.get("master_port") == primary.port)

    def migrate(self, slot, halfway):
        """Move a slot to another primary, calling `halfway` when its keys are split between the two."""
        source = self.owner(slot)
        target = next(node for node in self.primaries() if node is not source)
        target.cluster("SETSLOT", slot, "IMPORTING", source.cluster("MYID"))
        source.cluster("SETSLOT", slot, "MIGRATING", target.cluster("MYID"))
        names = source.cluster("GETKEYSINSLOT", slot, 10_000)
        source.client.migrate("127.0.0.1", target.port, names[::2], 0, 60_000, auth=PASSWORD)
        halfway()
        while names := source.cluster("GETKEYSINSLOT", slot, 100):
            source.client.migrate("127.0.0.1", target.port, names, 0, 60_000, auth=PASSWORD)
        for node in dict.fromkeys([target, source, *self.primaries()]):
            node.cluster("SETSLOT", slot, "NODE", target.cluster("MYID"))

    def lose(self, primary):
        """Kill a primary, and wait until its replica has taken over."""
        replica = self.replica_of(primary)
        self.nodes.remove(primary)
        kill(primary.process)
        wait_for(lambda: replica.replication["role"] == "master" and self._is_up(), "the failover")
        self.url = self.nodes[0].url
        self.client = redis.RedisCluster.from_url(self.url, protocol=2)

    def _assemble(self):
        addresses = [f"127.0.0.1:{node.port}" for node in self.nodes]
        create = ["--cluster", "create", *addresses, "--cluster-replicas", "1", "--cluster-yes"]
        subprocess.run([program("redis-cli"), "-a", PASSWORD, *create], check=True, capture_output=True)
        wait_for(
            lambda: (
                self._is_up()
                and all(
                    node.replication.get("slave0", {}).get("state") == "online" for node in self.primaries()
                )
                and all(len(each) == 4 for node in self.nodes for each in node.cluster("SLOTS"))
            ),
            "the cluster to form",
        )

    def _is_up(self):
        return all(b"cluster_state:ok" in node.cluster("INFO") for node in self.nodes)
