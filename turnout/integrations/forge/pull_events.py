"""Which pull requests a webhook is about. The rest of its body is ignored: they are read again."""

import re
from typing import Any

from turnout.core.loose_json import as_name, as_object
from turnout.core.roles.feed import PullNews
from turnout.integrations.forge.models import REPOSITORY

# By GitHub's names. Gitea passes over those that it lacks, and takes `pull_request` for all of its own.
PULL_EVENTS = (
    "issue_comment",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "status",
    "check_run",
    "check_suite",
    "workflow_run",
    "push",
)


def pull_news(kind: str, payload: dict[str, Any]) -> PullNews | None:
    repository = as_name(as_object(payload.get("repository")).get("full_name")) or ""
    if not re.fullmatch(REPOSITORY, repository):
        return None
    repository, issue = repository.lower(), as_object(payload.get("issue"))
    # Gitea's reviews are pull_request_approved, pull_request_rejected and pull_request_comment.
    if kind.startswith("pull_request") or (kind == "issue_comment" and issue.get("pull_request") is not None):
        number = (issue or as_object(payload.get("pull_request"))).get("number")
        is_usable = type(number) is int and 0 < number < 2**31
        return PullNews(repository=repository, number=number) if is_usable else None
    if kind in ("status", "check_run", "check_suite", "workflow_run"):
        commit = as_name(payload.get("sha") or as_object(payload.get(kind)).get("head_sha"))
        return PullNews(repository=repository, head_commit=commit) if commit else None
    if kind == "push" and (ref := as_name(payload.get("ref")) or "").startswith("refs/heads/"):
        return PullNews(repository=repository, base_branch=ref.removeprefix("refs/heads/"))
    return None
