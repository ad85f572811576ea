"""Reports as mail: drafts, delivery, and notices of what is new."""
