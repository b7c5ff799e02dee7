"""Commands for the tests of `wrap`."""

import sys
from pathlib import Path

BOUNDEDRUN = (sys.executable, "-m", "boundedrun")
PROMPT = (sys.executable, Path(__file__).with_name("prompt.py"))
CALL = (
    'curl -fsS "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" -o /dev/null '
    """-d '{"model": "worker", "max_tokens": 50, "messages": [{"role": "user", "content": "hi"}]}'"""
)
