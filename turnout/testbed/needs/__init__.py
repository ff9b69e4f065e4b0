"""Works out what a project's tests need installed, built and started, without running anything."""
