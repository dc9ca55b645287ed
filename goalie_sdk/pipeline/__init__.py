"""Processing of one batch: recognize, mask candidates, select goals, track intent and struggle."""
