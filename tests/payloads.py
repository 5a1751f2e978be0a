"""Made-up payloads of each service."""

import json
import time

DID = "did:plc:example"
POSTS = "app.bsky.feed.post"
NOW = int(time.time() * 1e6)


def tweet(id_, text, lang="en", **more):
    return {"id": int(id_), "id_str": str(id_), "text": text, "user": {"id_str": f"u{id_}", "lang": lang}} | more


def skeet(number, text=None, operation="create", *, did=DID, rkey=None, **record):
    commit = {"operation": operation, "collection": POSTS, "rkey": str(rkey or number)}
    commit |= (
        {} if operation == "delete" else {"record": {"text": text or f"post {number} é", "langs": ["en"]} | record}
    )
    return {"did": did, "time_us": NOW + number * 10_000, "kind": "commit", "commit": commit}


def account(number, status=None, *, did=DID, kind="account"):
    body = {"active": not status} | ({"status": status} if status else {})
    return {"did": did, "time_us": NOW + number * 10_000, "kind": kind, kind: body}


def as_v2(event, seq):
    kind = event["kind"]
    body = event["commit"] if kind == "commit" else {kind: event[kind]}
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(event["time_us"] // 10**6))
    when = f"{stamp}.{event['time_us'] % 10**6:06}Z"
    header = {"$type": f"network.bsky.jetstream.subscribeEvents#{kind}", "seq": seq, "did": event["did"], "time": when}
    return {"$type": "message", "payload": header | body}


def uri(rkey, did=DID):
    return f"at://{did}/{POSTS}/{rkey}"


def status(id_, content="<p>hello</p>", **more):
    account = {"id": "1", "acct": "someone"}
    return {
        "id": str(id_),
        "uri": f"https://example.org/{id_}",
        "content": content,
        "language": "en",
        "account": account,
    } | more


def frame(event, payload):
    return {
        "stream": ["public"],
        "event": event,
        "payload": payload if isinstance(payload, str) else json.dumps(payload),
    }


def sse(event, payload):
    return f"event: {event}\ndata: {frame(event, payload)['payload']}\n\n"
