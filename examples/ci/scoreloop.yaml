models:
  bot: {kind: python, model: "faq_bot:answer"}

suites:
  faq:
    dataset: questions.jsonl
    candidate: bot
    metrics: [rouge_l, token_recall]
    gates: [rouge_l>=0.8]
