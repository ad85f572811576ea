"""Usage that comes without money: priced, or set against the bill that holds it."""
