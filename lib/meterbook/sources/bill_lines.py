"""SQL that the formats of several vendors' bills share."""

# Vendors leave a line's invoice id blank until they have closed its month.
INVOICE_STATE = "CASE WHEN invoice_id NOT IN ('', ' ', 'NULL') THEN 'closed' WHEN has_invoice_id THEN 'open' END"


def variant(*fields: str) -> str:
    """SQL that joins text fields, or gives NULL where all are blank."""
    cells = ", ".join(f"coalesce({name}, '')" for name in fields)
    return f"nullif(concat_ws('|', {cells}), '{'|' * (len(fields) - 1)}')"
