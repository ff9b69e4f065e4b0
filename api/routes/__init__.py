"""Each route authenticates, calls one service and returns its answer."""
