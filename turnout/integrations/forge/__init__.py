"""What GitHub Issues and Gitea have in common: Gitea's API for issues follows GitHub's closely."""
