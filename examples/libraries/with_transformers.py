"""Transformers: a small language model plays TOWN66 solo.

    python with_transformers.py [MODEL] [GAMES]

MODEL is any chat model on Hugging Face, by name or folder.
"""

import os
import sys

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # Transformers reads it when imported.

from transformers import pipeline

import town_envs

MODEL = sys.argv[1] if sys.argv[1:] else "HuggingFaceTB/SmolLM2-135M-Instruct"
GAMES = int(sys.argv[2]) if sys.argv[2:] else 1

generate = pipeline("text-generation", MODEL, dtype="float32")


def complete(prompt: str) -> str:
    # A model this small writes long, unusable replies unless the prompt starts the reply for it.
    chat = [{"role": "user", "content": prompt}, {"role": "assistant", "content": "Answer: place"}]
    (reply,) = generate(chat, max_new_tokens=12, do_sample=False)
    return reply["generated_text"][-1]["content"].splitlines()[0]


complete.settings = {"model": MODEL}

# A local model answers one prompt at a time. If your model runs on a server, leave out `threads`.
agent = town_envs.text_player(complete, retries=1, threads=1)
result = town_envs.evaluate(agent, "town66_solo", games=GAMES)
print(result)
assert result.forced_moves < result.mean * GAMES, "the model never named a legal move"
