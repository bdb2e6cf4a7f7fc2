# Save as .github/workflows/evaluate.yml.
name: Evaluate
on: pull_request

permissions:
  contents: read

jobs:
  evaluate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Install scoreloop
        run: pip install "git+https://git.example.com/YOUR-TEAM/scoreloop.git@COMMIT"
      - name: Check the config
        run: scoreloop check
      - name: Score and gate
        run: scoreloop run --suite faq --label "commit=$GITHUB_SHA" --report report.md --report report.html
      # The last two steps also run after a failed gate.
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('report.md') != '' }}
        run: cat report.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: scoreloop-report
          path: report.html
