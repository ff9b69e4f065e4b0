"""What every other package builds on: errors, settings, the database base, requests and the roles."""
