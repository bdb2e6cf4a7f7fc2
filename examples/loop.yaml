models:
  # How to ask the topic model. An evaluation points this at each version in turn.
  topics:
    kind: vertex_endpoint
    model: projects/demo-project/locations/us-central1/endpoints/1
    request: {text: "{prompt}"}
    predicts: {prediction: "predictions[0].topic"}

suites:
  # What production said of tickets whose topic is known by now.
  support:
    production: true
    model: projects/demo-project/locations/us-central1/models/7
    metrics: [error_rate]
    gates: [error_rate<=0.5]
  # What a new version must show on the holdout.
  support-release:
    dataset: gs://demo-project-training/tickets.jsonl
    candidate: topics
    metrics: [accuracy, f1]
    gates: [accuracy>=0.85, "no_regression:f1"]

watches:
  # The help desk logs each ticket, and whether an agent had to pass it to another team.
  support:
    source: bq://demo-project.desk.tickets
    time_column: routed_at
    version_column: version
    late_minutes: 0
    objectives:
      well-routed: {column: passed_on, one_of: false, target: 0.9}

remedies:
  # An alert policy picks this by its user label `remedy: support-rollback`.
  support-rollback:
    action: rollback
    endpoint: projects/demo-project/locations/us-central1/endpoints/1
    model: projects/demo-project/locations/us-central1/models/7
    then: support-retrain
  # examples/training/pipeline.py, compiled and uploaded.
  support-retrain:
    action: retrain
    location: projects/demo-project/locations/us-central1
    pipeline: https://us-central1-kfp.pkg.dev/demo-project/pipelines/train-topics/stable
    output: gs://demo-project-training/runs
    data: gs://demo-project-training/tickets.jsonl
    parameters:
      data: "{data}"
      data_version: "{data_version}"
      cutoff: "{cutoff}"
      action_id: "{action_id}"
      parent: projects/demo-project/locations/us-central1/models/7
      serving_image: us-central1-docker.pkg.dev/demo-project/images/topics
    service_account: trainer@demo-project.iam.gserviceaccount.com
    promote: support-promote
    cooldown_minutes: 0 # so that the demo need not wait
  support-promote:
    action: promote
    endpoint: projects/demo-project/locations/us-central1/endpoints/1
    model: projects/demo-project/locations/us-central1/models/7
    suite: support-release
    holdout: {time_column: opened_at, days: 14}
    cooldown_minutes: 0
