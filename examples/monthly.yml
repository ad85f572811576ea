# Copy to .github/workflows, in a private repository. The record of deliveries and the reports are committed back to it,
# since a runner keeps nothing. Add a step that fetches your exports before "Send".
name: Monthly cost report
on:
  schedule:
    # Vendors close a month between the 5th and the 12th. The mail is held until then, and goes out once.
    - cron: "0 8 9-16 * *"
  workflow_dispatch:
concurrency: meterbook
permissions:
  contents: write
jobs:
  report:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Set this repository variable to git+https://HOST/PATH@COMMIT of your copy of Meterbook.
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.METERBOOK_SOURCE }}
      - name: Send
        run: meterbook send monthly -f meterbook.yaml -p month=last --deliver --heartbeat
        env:
          METERBOOK_SMTP_PASSWORD: ${{ secrets.SMTP_PASSWORD }}
          METERBOOK_HEARTBEAT_URL: ${{ secrets.HEARTBEAT_URL }}
      - name: Keep what was sent, also after a partial failure
        if: ${{ always() && hashFiles('outputs/**') != '' }}
        run: |
          git add --force outputs
          [ ! -d meterbook-sent ] || git add --force meterbook-sent
          git diff --cached --quiet && exit
          git -c user.name=finops -c user.email=finops@example.com commit -m "Add the monthly report"
          git push
