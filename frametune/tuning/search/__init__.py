"""Which fits are made, and where they run."""
