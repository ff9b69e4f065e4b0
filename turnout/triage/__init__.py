"""From a bug ticket to a draft pull request, in six steps that are each safe to repeat."""
