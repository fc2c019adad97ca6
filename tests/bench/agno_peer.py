# /// script
# requires-python = ">=3.11"
# dependencies = ["agno[os,openai,sqlite]==3.1.10", "aiosqlite", "greenlet", "uvloop", "httptools"]
# ///
"""The peer to beat: Agno AgentOS with one agent that stores its sessions and sends their history.

    uv run agno_peer.py PORT MODEL_PORT DATABASE_FILE

Telemetry and the access log are off; it listens on 127.0.0.1 only.
SqliteDb is its faster set-up: AsyncSqliteDb cost more CPU on every workload.
"""

import sys

import uvicorn
from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS

port, model_port, database = sys.argv[1:4]
agent = Agent(
    id="bench",
    model=OpenAIChat(id="bench", base_url=f"http://127.0.0.1:{model_port}/v1", api_key="unused"),
    db=SqliteDb(db_file=database),
    instructions="You answer questions about Acme's products.",
    add_history_to_context=True,
    num_history_runs=100,
    telemetry=False,
)
app = AgentOS(agents=[agent], telemetry=False).get_app()
uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")
