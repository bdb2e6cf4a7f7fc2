models:
  # ADK's API server. For Agent Engine, give `kind: agent_engine` and the engine's name as `model`.
  shop:
    kind: adk
    model: ${ADK_APP:-shop}
    url: ${ADK_URL:-http://localhost:8000}

suites:
  # The agent is called only for a dataset that has no responses.
  tasks:
    candidate: shop
    metrics: [trajectory_exact_match, trajectory_in_order_match, trajectory_precision, trajectory_recall]
    gates:
      - trajectory_in_order_match>=0.8
      # It must hand this over to a person, and never do it itself.
      - trajectory_single_tool_use:tool_name=delete_account<=0
    slices: kind
