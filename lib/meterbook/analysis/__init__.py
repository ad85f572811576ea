"""One module per question: frames in, frozen results out. No files, clock or HTML."""
