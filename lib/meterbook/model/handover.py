"""What the runner and the notebook's kernel agree on."""

MIME_TYPE = "application/vnd.meterbook+json"
# Names a folder through which they pass what must not be stored in the notebook.
FOLDER_VARIABLE = "METERBOOK_HANDOVER"
PRIVATE_PARAMETERS = "private.json"
TABLES = "tables"
