"""A MongoDB replica set, and a sharded cluster made as docs/scale.md says."""

from contextlib import ExitStack, contextmanager

import mongod
from support import wait_for


@contextmanager
def replica_set(name, size, *flags, quick_elections=True):
    with ExitStack() as stack:
        servers = [stack.enter_context(mongod.running("--replSet", name, *flags)) for _ in range(size)]
        members = [{"_id": number, "host": server.host} for number, server in enumerate(servers)]
        settings = {"electionTimeoutMillis": 2_000, "heartbeatIntervalMillis": 500} if quick_elections else {}
        config = {"_id": name, "members": members, "settings": settings}
        servers[0].admin("replSetInitiate", config | ({"configsvr": True} if "--configsvr" in flags else {}))
        wait_for(lambda: primary(servers))
        yield servers


def primary(servers):
    return next((server for server in servers if server.admin("hello")["isWritablePrimary"]), None)


def address(servers, name, database):
    return f"mongodb://{','.join(server.host for server in servers)}/{database}?replicaSet={name}"


@contextmanager
def sharded():
    with ExitStack() as stack:
        (config,) = stack.enter_context(replica_set("config", 1, "--configsvr"))
        router = stack.enter_context(mongod.running("--configdb", f"config/{config.host}", name="mongos"))
        for name in ("one", "two"):
            (shard,) = stack.enter_context(replica_set(name, 1, "--shardsvr"))
            router.admin("addShard", f"{name}/{shard.host}")
        yield router


def shard(router, database):
    for collection in ("examples", "arrivals", "changes", "documents"):
        router.admin("shardCollection", f"{database}.{collection}", key={"_id": "hashed"})
