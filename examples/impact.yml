# Copy to .github/workflows. Comments on each pull request, and holds a rise of over 50% until it is labelled.
name: Cost impact
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
permissions:
  contents: read
  pull-requests: write
jobs:
  impact:
    runs-on: ubuntu-latest
    env:
      PIPELINE: orders_enrich
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Set this repository variable to git+https://HOST/PATH@COMMIT of your copy of Meterbook.
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.METERBOOK_SOURCE }}
      - name: Run the changed job once, on a full night's input
        run: meterbook record --pipeline "$PIPELINE" --to "$RUNNER_TEMP/trial.jsonl" -- ./run-job.sh
      - name: Price the change
        id: price
        env:
          REVIEWED: ${{ contains(github.event.pull_request.labels.*.name, 'cost-reviewed') && 'cost-reviewed' || '' }}
        run: >-
          meterbook impact -f meterbook.yaml --pipeline "$PIPELINE"
          --run "$RUNNER_TEMP/trial.jsonl" --label "$REVIEWED" > "$RUNNER_TEMP/impact.md"
      - name: Comment, also when the change is held
        if: ${{ !cancelled() && steps.price.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          if [ -s "$RUNNER_TEMP/impact.md" ]; then
            gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/impact.md" --edit-last --create-if-none
          fi
