# Claude Code through claude-agent-sdk. Needs the extra `claude` and a key or login, as
# claude_cli.yaml does. It spends money.
target: attention_c
operator: {kind: agent_sdk, model: claude-opus-5-6, timeout: 1h, max_usd: 5}
budget: {steps: 40, time: 12h, usd: 50}
