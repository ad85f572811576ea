# Which resources of one account moved, leaving out tax and support?
# meterbook run explore -f params/one-account.yaml
inputs: ["demo:"]  # the example company; put your own exports here
period: 2026-11
where:
  account: data-platform  # its name or its id, with * and ? as wildcards
  category: "!tax"
  service: "!*Support*"
by: [service, resource]
