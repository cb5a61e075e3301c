"""An agent that speaks just enough ACP to misbehave. The prompt's first word says how.

Usage: acp_agent.py [loads]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

LOADS = "loads" in sys.argv


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def say(session: str, text: str) -> None:
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(method="session/update", params={"sessionId": session, "update": update})


def prompt(request: int, session: str, text: str) -> None:
    if text == "crash":
        sys.exit(3)
    if text == "login":
        send(id=request, error={"code": -32000, "message": "Authentication required"})
        return
    if text == "deaf":
        child = subprocess.Popen(["sleep", "120"], start_new_session=True)
        Path("ids").write_text(f"{os.getpid()}\n{child.pid}\n")
        time.sleep(120)
    if text == "ask":
        call = {"toolCallId": "1", "title": "Remove", "rawInput": {"command": "rm -r build"}}
        option = {"optionId": "once", "name": "Allow", "kind": "allow_once"}
        params = {"sessionId": session, "toolCall": call, "options": [option]}
        send(id="ask", method="session/request_permission", params=params)
        answer = next(it for it in map(json.loads, sys.stdin) if it.get("id") == "ask")
        text = "granted " + answer["result"]["outcome"].get("optionId", "nothing")
    if text == "presume":
        send(id="read", method="fs/read_text_file", params={"sessionId": session, "path": "/x"})
        answer = next(it for it in map(json.loads, sys.stdin) if it.get("id") == "read")
        text = f"refused with {answer['error']['code']}"
    if text != "quiet":
        # Many small pieces, of which the last is just ahead of the response.
        for piece in f"{text} in {session} at {Path.cwd().name}" + "." * 500 + "end":
            say(session, piece)
    send(id=request, result={"stopReason": "end_turn"})


def answer(request: int, method: str, params: dict[str, Any]) -> None:
    if method == "initialize":
        send(id=request, result={"protocolVersion": 1, "agentCapabilities": {"loadSession": LOADS}})
    elif method == "session/new":
        session = f"talk-{len(list(Path().glob('talk-*'))) if LOADS else 0}"
        Path(session).touch()
        send(id=request, result={"sessionId": session})
    elif method == "session/load" and Path(params["sessionId"]).exists():
        say(params["sessionId"], "played back")
        send(id=request, result={})
    elif method == "session/prompt":
        prompt(request, params["sessionId"], params["prompt"][0]["text"])
    else:
        send(id=request, error={"code": -32002, "message": "Resource not found"})


print("warming up", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message and "method" in message:
        answer(message["id"], message["method"], message["params"])
