"""Money, periods, parameters and findings: the words that every other layer shares."""
