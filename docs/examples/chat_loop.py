"""A chat that outlives its process and never outgrows its model, against any OpenAI-compatible endpoint.

OPENAI_BASE_URL=http://localhost:8080/v1 MODEL=my-model python chat_loop.py
"""

import os
import sys

import httpx

from sessiond.client import Client

session = Client().session("chat")
url = os.environ["OPENAI_BASE_URL"].rstrip("/") + "/chat/completions"
headers = {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY') or 'none'}"}

for line in filter(str.strip, sys.stdin):
    session.append(line.strip())
    context = session.context(budget=4000, format="openai")
    request = {"model": os.environ["MODEL"], "messages": context["messages"]}
    reply = httpx.post(url, json=request, headers=headers, timeout=300).raise_for_status().json()
    message = reply["choices"][0]["message"]
    session.append(message | {"usage": reply.get("usage")})
    print(message["content"], flush=True)
