"""An MCP server as beginners write it: it leaves the encoding of its pipes to Python."""

import json
import sys
from typing import Any


def result(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "echo", "version": "1"},
        }
    if method == "tools/list":
        return {"tools": [{"name": "measure", "inputSchema": {"type": "object"}}]}
    if method == "tools/call":
        text = params["arguments"]["text"]
        return {"content": [{"type": "text", "text": f"{text} has {len(text)} letters"}]}
    return {}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        answer = result(request["method"], request.get("params", {}))
        reply = {"jsonrpc": "2.0", "id": request["id"], "result": answer}
        print(json.dumps(reply, ensure_ascii=False), flush=True)
