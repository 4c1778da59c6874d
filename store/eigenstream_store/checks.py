"""What must be true of a Redis before anything is stored in it."""

from redis.exceptions import ResponseError

from eigenstream_store import keys
from eigenstream_store.connection import Connection, as_dict, read_info
from eigenstream_store.errors import AccessError, SetupError
from eigenstream_store.node import Node

FORMAT_VERSION = 2  # 1 is the same without `decimals`
REQUIRED_SETTINGS = {
    "maxmemory-policy": "noeviction",
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
}


async def check_settings(connection: Connection, *, accept_data_loss: bool) -> None:
    """Refuse a server that could lose accepted rows. Eviction is never accepted: it takes parts of streams."""
    for node in await connection.primaries():
        version = (await read_info(node, "server"))["redis_version"]
        if int(version.split(".")[0]) < 7:
            raise SetupError(f"Redis 7.0 or later is needed, and this is {version}.")
        info = await read_info(node, "replication") | await read_info(node, "cluster")
        if info.get("role") == "slave" and info.get("cluster_enabled") != "1":
            raise SetupError("This Redis is a replica. Give the primary's address.")
        for name, value in (await _read_settings(node)).items():
            if value != REQUIRED_SETTINGS[name] and (name == "maxmemory-policy" or not accept_data_loss):
                raise SetupError(
                    f"Redis has `{name} {value}`, which can lose accepted rows. Set `{name} {REQUIRED_SETTINGS[name]}`."
                )


async def check_format(connection: Connection, *, upgrade: bool) -> None:
    """After an `upgrade`, older releases refuse the data, which they could not read."""
    found = await read_format(connection)
    if found > FORMAT_VERSION:
        raise SetupError(
            f"The stored data has format {found}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Eigenstream."
        )
    if not found or (upgrade and found < FORMAT_VERSION):
        await connection.script("raise_format", keys.HOME, FORMAT_VERSION)


async def read_format(connection: Connection) -> int:
    """0 for a Redis that has none of our data."""
    return int(await connection.command(keys.HOME, "GET", keys.of_home("format")) or 0)


async def _read_settings(node: Node) -> dict[str, str]:
    try:
        found = as_dict(await node.submit("CONFIG", "GET", *REQUIRED_SETTINGS))
    except ResponseError, AccessError:  # managed services hide CONFIG, and INFO tells only some of it
        info = await read_info(node, "memory") | await read_info(node, "persistence")
        told = {
            "maxmemory-policy": info.get("maxmemory_policy"),
            "appendonly": {"0": "no"}.get(info.get("aof_enabled", "")),
        }
        return {name: value for name, value in told.items() if value}
    return {name: found[name].decode() for name in REQUIRED_SETTINGS if name in found}
