"""Which rows of which bills count. Files and the history go through the same decision, in `settling`."""
