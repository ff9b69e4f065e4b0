from turnout.clients.jira.client import JiraClient
from turnout.clients.jira.models import (
    JiraAttachment,
    JiraComment,
    JiraIssue,
    JiraProject,
    JiraSearch,
    JiraUser,
)

__all__ = [
    "JiraAttachment",
    "JiraClient",
    "JiraComment",
    "JiraIssue",
    "JiraProject",
    "JiraSearch",
    "JiraUser",
]
