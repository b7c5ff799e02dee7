"""The items of a conversation, in each protocol."""

import json

WIRES = ("chat", "responses", "messages", "gemini")


def said(wire, text):
    return {"role": "user"} | ({"parts": [{"text": text}]} if wire == "gemini" else {"content": text})


def tool_turn(wire, call_id, *steps):
    """Each step is a tool's name, its arguments and its result. Several are called in parallel."""
    calls, results = [], []
    for number, (name, arguments, result) in enumerate(steps):
        key, function = f"{call_id}_{number}", {"name": name, "arguments": json.dumps(arguments)}
        call, answer = {
            "chat": (
                {"id": key, "type": "function", "function": function},
                {"role": "tool", "tool_call_id": key, "content": result},
            ),
            "responses": (
                {"type": "function_call", "call_id": key, **function},
                {"type": "function_call_output", "call_id": key, "output": result},
            ),
            "messages": (
                {"type": "tool_use", "id": key, "name": name, "input": arguments},
                {"type": "tool_result", "tool_use_id": key, "content": result},
            ),
            "gemini": (
                {"functionCall": {"id": key, "name": name, "args": arguments}, "thoughtSignature": key},
                {"functionResponse": {"id": key, "name": name, "response": {"output": result}}},
            ),
        }[wire]
        calls.append(call)
        results.append(answer)
    return {
        "chat": [{"role": "assistant", "tool_calls": calls}, *results],
        "responses": [*calls, *results],
        "messages": [{"role": "assistant", "content": calls}, {"role": "user", "content": results}],
        "gemini": [{"role": "model", "parts": calls}, {"role": "user", "parts": results}],
    }[wire]
