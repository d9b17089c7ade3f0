"""A model service on loopback that speaks the agents' protocols and remembers what it is sent.

It answers "say WORD" with "I say WORD.", and "run COMMAND" with a call to the agent's shell. "run ONE, then
TWO" makes a call for each. "delegate TASK" starts a sub-agent of opencode's or Copilot CLI's.
What sessiond's hooks quote is no request.
"""

import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sessiond.state.log.messages import strings_in

_IDS = itertools.count(1)
_INPUT_TOKENS = 100
# What it answers when opencode asks for one.
TITLE = "A title by the model"
_FROM_HOOKS = re.compile(r"(?s)(session_reminder|recent_sessions)(>|&gt;)\n.*?/\1")


def _next_step(turns):
    """A text, or a command. `turns` are the request's, in any of the protocols."""
    results = 0
    for turn in reversed(turns):
        text = _FROM_HOOKS.sub("", "\n".join(strings_in(turn)))
        if asked := re.findall(r"(?m)^Please (say|run) (.+)$", text):
            verb, rest = asked[-1]
            if verb == "say" and not results:
                return f"I say {rest}.", None
            if verb == "run" and (commands := rest.split(", then ")[results:]):
                return "Running it.", commands[0]
            break
        results += bool(
            re.search(r'"(tool_result|function_call_output|functionResponse|tool_call_id)"', json.dumps(turn))
        )
    return "It ran." if results else "Very well.", None


def _anthropic(request, input_tokens=_INPUT_TOKENS):
    text, command = _next_step(request["messages"])
    usage = {"input_tokens": input_tokens, "output_tokens": 10}
    about = {"id": f"msg_{next(_IDS)}", "type": "message", "role": "assistant", "model": request["model"]}
    yield {"type": "message_start", "message": about | {"content": [], "usage": usage}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    if command:
        call = {"type": "tool_use", "id": f"toolu_{next(_IDS)}", "name": "Bash", "input": {}}
        blocks.append((call, {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if command else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(request, input_tokens=_INPUT_TOKENS):
    text, command = _next_step(request["input"])
    name = f"resp_{next(_IDS)}"
    yield {"type": "response.created", "response": {"id": name}}
    said = [{"type": "output_text", "text": text}]
    items = [{"type": "message", "id": f"msg_{next(_IDS)}", "role": "assistant", "content": said}]
    if command:
        call = {"name": "exec_command", "arguments": json.dumps({"cmd": command, "login": False})}
        items.append({"type": "function_call", "call_id": f"call_{next(_IDS)}", **call})
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": input_tokens, "output_tokens": 10, "total_tokens": input_tokens + 10}
    yield {"type": "response.completed", "response": {"id": name, "usage": usage}}


def _delegation(request, task):
    (tool,) = [tool["function"] for tool in request["tools"] if tool["function"]["name"] == "task"]
    arguments = {"description": "Help out", "prompt": f"Please {task}"}
    if "subagent_type" in tool["parameters"]["properties"]:
        arguments["subagent_type"] = "general"
    else:
        arguments |= {"name": "helper", "agent_type": "general-purpose", "mode": "sync"}
    function = {"name": "task", "arguments": json.dumps(arguments)}
    return {"index": 0, "id": f"call_{next(_IDS)}", "type": "function", "function": function}


def _chat(request, input_tokens=_INPUT_TOKENS):
    text, command = _next_step(request["messages"])
    delta = {"role": "assistant", "content": text}
    asked = "\n".join(strings_in(request["messages"]))
    if "Generate a title for this conversation" in asked:
        delta["content"] = TITLE
    elif task := re.search(r"(?m)^Please delegate (.+)$", "\n".join(strings_in(request["messages"][-1]))):
        delta["tool_calls"] = [_delegation(request, task[1])]
    elif command:
        own = any(tool["function"]["name"] == "count_words" for tool in request.get("tools", ()))
        name, parameter = ("count_words", "text") if own else ("bash", "command")
        function = {"name": name, "arguments": json.dumps({parameter: command})}
        delta["tool_calls"] = [{"index": 0, "id": f"call_{next(_IDS)}", "type": "function", "function": function}]
    yield {"id": "chat", "choices": [{"index": 0, "delta": delta}]}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if "tool_calls" in delta else "stop"}
    yield {"id": "chat", "choices": [ending], "usage": {"prompt_tokens": input_tokens, "completion_tokens": 10}}


def _gemini(request, input_tokens=_INPUT_TOKENS):
    text, command = _next_step(request.get("contents", []))
    parts = [{"text": text}]
    if command:
        parts.append({"functionCall": {"name": "run_shell_command", "args": {"command": command}}})
    usage = {"promptTokenCount": input_tokens, "candidatesTokenCount": 10, "totalTokenCount": input_tokens + 10}
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


_STREAMS = {"/messages": _anthropic, "/responses": _responses, "/completions": _chat, ":streamGenerateContent": _gemini}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path.endswith("/completions") and not request.get("stream"):
            self.server.requests.append(request)
            first, last = _chat(request)
            choice = last["choices"][0] | {"message": first["choices"][0]["delta"]}
            self._reply("application/json", json.dumps(last | {"choices": [choice]}))
        elif stream := next((stream for ending, stream in _STREAMS.items() if path.endswith(ending)), None):
            self.server.requests.append(request)
            input_tokens = self.server.input_tokens_of(request)
            events = (
                (f"event: {one['type']}\n" if "type" in one else "") + f"data: {json.dumps(one)}\n\n"
                for one in stream(request, input_tokens)
            )
            self._reply("text/event-stream", "".join(events))
        else:
            self._reply(
                "application/json", json.dumps(next(_gemini(request)) | {"totalTokens": 100, "input_tokens": 100})
            )

    def _reply(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class MockModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        # The input tokens that it reports for the next request of a turn. Enough of them make an agent compact.
        self.next_input_tokens = None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def input_tokens_of(self, request):
        if not (self.next_input_tokens and request.get("tools")):
            return _INPUT_TOKENS
        reported, self.next_input_tokens = self.next_input_tokens, None
        return reported

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
