"""The demo's agent. It has never heard of boundedrun: it saves no checkpoint, and retries no call."""

import os

import httpx

CHAPTERS = [f"chapter {number}" for number in range(1, 9)]


def summarise(chapter: str) -> None:
    messages = [{"role": "user", "content": f"Summarise {chapter}."}]
    response = httpx.post(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
        headers={"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
        json={"model": "worker", "messages": messages, "max_tokens": 200},
        timeout=10,
    )
    print(f"{chapter}: summarised by {response.raise_for_status().json()['model']}", flush=True)


if __name__ == "__main__":
    for chapter in CHAPTERS:
        summarise(chapter)
