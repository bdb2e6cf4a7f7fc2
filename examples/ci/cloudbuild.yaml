# A failed step ends a build, so the verdict is held back until the reports are saved.
steps:
  - id: evaluate
    name: python:3.13
    script: |
      #!/bin/sh
      set -e
      pip install "git+https://git.example.com/YOUR-TEAM/scoreloop.git@COMMIT"
      scoreloop check
      status=0
      scoreloop run --suite faq --label "commit=$COMMIT_SHA" --report report.html --report report.xml || status=$?
      echo "$status" > scoreloop.status
  - id: keep-reports
    name: google/cloud-sdk:slim
    script: gcloud storage cp report.html report.xml "gs://$_REPORTS_BUCKET/$BUILD_ID/"
  - id: gate
    name: python:3.13
    script: exit "$(cat scoreloop.status)"

substitutions:
  _REPORTS_BUCKET: acme-build-reports
options:
  automapSubstitutions: true
  logging: CLOUD_LOGGING_ONLY
