from cli.standins.jira.records import Attachment, Comment, Issue, Link, Project, Sprint, Transition, Webhook
from cli.standins.jira.server import JiraStandIn

__all__ = [
    "Attachment",
    "Comment",
    "Issue",
    "JiraStandIn",
    "Link",
    "Project",
    "Sprint",
    "Transition",
    "Webhook",
]
