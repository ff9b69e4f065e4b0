"""A folder and a ticket file on this machine, for `turnout triage --repo`."""
