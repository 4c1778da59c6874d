"""The obvious build: FastAPI with a pydantic body, JSON in a Redis Stream, one worker with the plain stack.

`python -m benchmarks.speed.baseline api SOCKET PORT` and `... worker SOCKET` start its two roles.
`... bare SOCKET PORT` is an API that only decodes with msgspec and queues, and calls that scoring.
"""

import json
import sys
from collections import Counter

import msgspec
import numpy as np
import redis
import redis.asyncio
import uvicorn
from fastapi import FastAPI, Request
from pydantic import BaseModel


class Table(BaseModel):
    features: list[str]
    rows: list[list[float]]
    timestamps: list[float] | None = None


class QuickTable(msgspec.Struct):
    features: list[str]
    rows: list[list[float]]
    timestamps: list[float] | None = None


def api(socket: str, port: str) -> None:
    app, store = FastAPI(), redis.asyncio.Redis(unix_socket_path=socket)

    @app.post("/v1/streams/{stream}/rows", status_code=202)
    async def ingest(stream: str, table: Table):
        await store.xadd("batches", {"stream": stream, "table": table.model_dump_json()})
        return {"accepted": len(table.rows)}

    @app.get("/v1/streams/{stream}")
    async def status(stream: str):
        return {"rows_scored": int(await store.hget("rows_scored", stream) or 0)}

    serve(app, store, port)


def bare(socket: str, port: str) -> None:
    app, store, counts = FastAPI(), redis.asyncio.Redis(unix_socket_path=socket), Counter()

    @app.post("/v1/streams/{stream}/rows", status_code=202)
    async def ingest(stream: str, request: Request):
        table = msgspec.json.decode(await request.body(), type=QuickTable)
        await store.xadd("batches", {"stream": stream, "rows": np.array(table.rows).tobytes()})
        counts[stream] += len(table.rows)
        return {"accepted": len(table.rows)}

    @app.get("/v1/streams/{stream}")
    async def status(stream: str):
        return {"rows_scored": counts[stream]}

    serve(app, store, port)


def serve(app: FastAPI, store: redis.asyncio.Redis, port: str) -> None:
    @app.get("/readyz")
    async def ready():
        return await store.ping()

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")


def worker(socket: str) -> None:
    from benchmarks.plain_stack import PlainStack  # so that the API loads no torch

    store = redis.Redis(unix_socket_path=socket)
    models: dict[bytes, PlainStack] = {}
    while True:
        for _, entries in store.xread({"batches": 0}, count=16, block=1000) or ():
            # One commit for all that was read, so that the baseline is not held back by the disk.
            commit = store.pipeline()
            for key, entry in entries:
                stream, rows = entry[b"stream"], np.array(json.loads(entry[b"table"])["rows"])
                if stream not in models:
                    models[stream] = PlainStack(rows.shape[1])
                scores = json.dumps(models[stream].score_then_learn(rows).tolist())
                commit.xadd(b"scores:" + stream, {"scores": scores}, maxlen=1000)
                commit.hincrby("rows_scored", stream, len(rows))
                commit.xdel("batches", key)
            commit.execute()


if __name__ == "__main__":
    {"api": api, "bare": bare, "worker": worker}[sys.argv[1]](*sys.argv[2:])
