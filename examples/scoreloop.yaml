suites:
  # A help desk's answers against the ones that it should have given.
  support:
    metrics: [exact_match, rouge_1, rouge_l, chrf, corpus_bleu]
    gates:
      - rouge_l>=0.55
      - chrf>=0.5
    confidence: 0.95

  # Pairs that a service publishes one by one.
  live:
    metrics: [non_empty]
    gates: [non_empty>=0.99]
    window_seconds: 10
