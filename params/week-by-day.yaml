# How did production's costs run through one week, against the week before?
# meterbook costs -f params/week-by-day.yaml
inputs: ["demo:"]  # the example company; put your own exports here
period: 2026-W45  # in a schedule, write last-week
where: {"tag:env": prod}
by: day
