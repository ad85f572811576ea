"""SQL that the formats of several vendors' bills share."""

# Vendors leave a line's invoice id blank until they have closed its month.
INVOICE_STATE = "CASE WHEN invoice_id NOT IN ('', ' ', 'NULL') THEN 'closed' WHEN has_invoice_id THEN 'open' END"
# A period opens at midnight somewhere. Written in another zone, that can be the evening before.
PERIOD_START = "date_trunc('day', invoice_month + INTERVAL 14 HOUR)"


def variant(*fields: str) -> str:
    """SQL that joins fields, or gives NULL where all are blank.

    It opens with a digit for whether the file has each, since only files with the same columns can be compared by it.
    """
    present = ", ".join(f"has_{name}::INT" for name in fields)
    cells = ", ".join(f"coalesce({name}::VARCHAR, '')" for name in fields)
    return f"concat({present}) || ':' || nullif(concat_ws('|', {cells}), '{'|' * (len(fields) - 1)}')"
