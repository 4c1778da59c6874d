"""All that a Redis holds, read with redis-py alone, to compare one with another."""


def contents(client):
    """Without what is only about running processes, such as the format that they write."""
    readers = {
        b"string": client.get,
        b"hash": client.hgetall,
        b"set": client.smembers,
        b"zset": lambda key: client.zrange(key, 0, -1, withscores=True),
        b"list": lambda key: client.lrange(key, 0, -1),
        b"stream": lambda key: (client.xrange(key), client.xinfo_stream(key)["last-generated-id"]),
    }
    return {
        key: (readers[client.type(key)](key), client.pexpiretime(key))
        for key in client.scan_iter(count=1000)
        if not key.partition(b"}:")[2].startswith((b"lease:", b"members:", b"format"))
    }
