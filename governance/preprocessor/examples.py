"""The scripts that the console offers as a start. Both do the same."""

EXAMPLES = {
    "python": """\
import re
from datetime import date

if "password" in input.lower():
    return {"reject": "Please never send a password here."}

tools = available_tools
if variables.get("plan") != "pro":
    tools = [tool for tool in tools if tool["name"] != "web_extract"]

return {
    "input": re.sub(r"\\b[0-9](?:[ -]?[0-9]){12,15}\\b", "[card number]", input),
    "task_input": {**task_input, "today": date.today().isoformat()},
    "available_tools": tools,
    "variables": {"messages": variables.get("messages", 0) + 1},
}
""",
    "javascript": """\
if (/password/i.test($input)) {
  return { reject: "Please never send a password here." };
}

let tools = $available_tools;
if ($variables.plan !== "pro") {
  tools = tools.filter((tool) => tool.name !== "web_extract");
}

return {
  input: $input.replace(/\\b[0-9](?:[ -]?[0-9]){12,15}\\b/g, "[card number]"),
  task_input: { ...$task_input, today: new Date().toISOString().slice(0, 10) },
  available_tools: tools,
  variables: { messages: ($variables.messages ?? 0) + 1 },
};
""",
}
