models:
  # How to ask the classifier. An evaluation points this at each version in turn.
  fraud:
    kind: vertex_endpoint
    model: &endpoint projects/acme/locations/us-central1/endpoints/1
    predicts: {features: [amount, country], score: "predictions[0].fraud"}

suites:
  # Production's scores, once it is known which payments were fraud.
  matured:
    production: true
    metrics: [auc_roc, auprc]
    gates: [auc_roc>=0.75]
    remedy: retrain
  # What a new version must show on the holdout.
  release:
    dataset: &labelled bq://acme.payments.labelled
    candidate: fraud
    metrics: [auc_roc, auprc]
    gates: [auc_roc>=0.75, auprc>=baseline-0.02]

watches:
  payments:
    source: ${REQUEST_LOG:-bq://acme.payments.requests}
    time_column: paid_at
    version_column: version
    model: &model projects/acme/locations/us-central1/models/2
    training_data: ${TRAINING_DATA:-bq://acme.payments.labelled}
    ignore: [label, latency_ms]
    outcomes:
      source: ${OUTCOMES:-bq://acme.payments.outcomes}
      key: payment_id
      mature_days: 30
      suite: matured
    # A canary is compared with the stable version on these.
    objectives:
      fast: {column: latency_ms, at_most: 150, target: 0.99}
      not-blocked: {column: score, at_most: 0.5, target: 0.8}

remedies:
  retrain:
    action: retrain
    location: projects/acme/locations/us-central1
    pipeline: gs://acme-ml/fraud/train.yaml
    output: gs://acme-ml/fraud/runs
    data: *labelled
    parameters: {data: "{data}", cutoff: "{cutoff}", action_id: "{action_id}"}
    service_account: trainer@acme.iam.gserviceaccount.com
    schedule: "0 3 * * 1"
    promote: ship
  ship:
    action: promote
    endpoint: *endpoint
    model: *model
    suite: release
    holdout: {time_column: paid_at, days: 14, label_delay_days: 30}
    steps: [10, 50, 100]
  rollback: {action: rollback, endpoint: *endpoint, model: *model}

alerts:
  # Skew may be a broken feature, which retraining would not mend, so it goes to a person.
  skewed: {signal: skew, watch: payments}
  errors: {signal: errors, endpoint: *endpoint, above: 0.05, remedy: rollback}

channels:
  on-call: {kind: email, to: on-call@example.com}
