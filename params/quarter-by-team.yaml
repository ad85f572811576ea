# What did each team spend last quarter, on which services, against the same quarter a year before?
# meterbook run explore -f params/quarter-by-team.yaml
inputs: ["demo:"]  # the example company; put your own exports here
period: 2026-Q3  # in a schedule, write last-quarter
against: year-before
by: [team, service]
