"""Files to cached reductions: paths, archives, sheets, spellings, records and deliveries."""
