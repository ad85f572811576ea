"""What the runner and the notebook's kernel agree on."""

CELL_TIMEOUT_S = 1800
MIME_TYPE = "application/vnd.meterbook+json"
# Names a folder through which they pass what must not be stored in the notebook.
FOLDER_VARIABLE = "METERBOOK_HANDOVER"
# Set to 1 where the runner has kept the bills' line items, as the notebook's metadata asked.
LINES_VARIABLE = "METERBOOK_LINE_ITEMS"
# Names the folder that holds what the runner fetched from services, so that none is asked twice.
SNAPSHOTS_VARIABLE = "METERBOOK_SNAPSHOTS"
# All parameters of a team's report. Its `team` confines every book that the kernel opens. Empty for the company.
PRIVATE_PARAMETERS = "private.json"
# The kernel lists here every team that it met, so that the runner can tell whether a webhook fits only one.
TEAM_NAMES = "teams.json"
# The months for which the team was mailed this report. It is owed a correction even if no input names it any more.
MAILED_MONTHS = "mailed.json"
PUBLISHED = "published.json"
# Beside each table, the places of the columns that are text however they look.
TEXT_COLUMNS = ".json"
TABLES = "tables"
