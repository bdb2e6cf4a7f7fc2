models:
  # The bot takes {"question": …} and gives {"answer": …, "sources": [{"text": …}]}.
  production: &bot
    kind: http
    url: ${BOT_URL:-https://bot.example.com/ask}
    id_token: true
    request: {question: "{prompt}"}
    response_path: answer
    context_path: sources[].text
  # A revision with a tag and no traffic.
  preview:
    <<: *bot
    url: ${PREVIEW_URL:-https://preview.bot.example.com/ask}

suites:
  # Answers that are already saved. It calls no model.
  recorded:
    metrics: [rouge_l, token_recall]
    gates: [token_recall>=0.8]
    slices: topic
  pull-request:
    candidate: preview
    baseline: production
    metrics: [groundedness, context_recall, pairwise_question_answering_quality]
    gates: [groundedness>=0.9, pairwise_question_answering_quality>=0.45]
    budget: {usd: 1, calls: 500}
  nightly:
    dataset: gs://acme-evals/bot/questions.jsonl
    schedule: "0 3 * * *"
    candidate: production
    metrics: [groundedness, factual_accuracy]
    gates: [groundedness>=0.9, factual_accuracy>=4]
    slices: topic
    notify: [fail, inconclusive, rejected, failed]
  # The watch runs this on a sample of each revision's requests.
  live:
    production: true
    metrics: [groundedness]
    budget: {usd_per_day: 5}

watches:
  bot:
    source: ${REQUEST_LOG:-bq://acme.bot.requests}
    time_column: asked_at
    version_column: revision
    suite: live
    objectives:
      grounded: {metric: groundedness, at_least: 1, target: 0.95}
      fast: {column: latency_ms, at_most: 3000, target: 0.95}

remedies:
  bot-rollback:
    action: rollback
    service: projects/acme/locations/us-central1/services/bot
    service_account: help-bot@acme.iam.gserviceaccount.com

alerts:
  ungrounded: {signal: objective, watch: bot, objective: grounded, remedy: bot-rollback}
  slow: {signal: objective, watch: bot, objective: fast}

notify:
  chat: {kind: slack, secret: projects/acme/secrets/slack-webhook}
channels:
  on-call: {kind: email, to: on-call@example.com}
