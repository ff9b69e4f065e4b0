"""The JSON that the GitHub stand-in answers with, holding every field that GitHub promises."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from cli.standins.server import Reply

Json = dict[str, Any]

APP_NAME = "Turnout"
_DATES = {"created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:00Z"}


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    draft: bool
    head_commit: str
    base_commit: str
    state: str = "open"
    merged: bool = False


def timestamp() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass
class Comment:
    id: int
    author: str
    body: str
    created_at: str = field(default_factory=timestamp)


@dataclass
class Issue:
    number: int
    title: str
    body: str | None
    author: str
    type: str | None = None
    labels: dict[str, str] = field(default_factory=dict)  # each name, and when it was put on
    comments: list[Comment] = field(default_factory=list)
    state: str = "open"
    created_at: str = field(default_factory=timestamp)
    updated_at: str = field(default_factory=timestamp)
    is_pull: bool = False
    deleted: bool = False
    moved_at: str | None = None  # when it came from another repository
    moved_to: str | None = None  # its path in the API, once it is transferred


@dataclass
class Answers:
    """Answers carry the stand-in's own addresses, because clients follow them."""

    site: str
    api: str

    def account(self, login: str) -> Json:
        url = f"{self.api}/users/{login}"
        return {
            **_links(url, "avatar events followers following gists organizations received_events repos"),
            **_links(url, "starred subscriptions"),
            **_identity(1, url, f"{self.site}/{login}"),
            "login": login,
            "gravatar_id": "",
            "type": "User",
            "site_admin": False,
        }

    def profile(self, login: str) -> Json:
        return {
            **self.account(login),
            **_all(None, "bio blog company email hireable location name"),
            **_all(0, "followers following public_gists public_repos"),
            **_DATES,
        }

    def installation(self, installation_id: int, app_id: int, owner: str, permissions: Json) -> Json:
        return {
            **_all(None, "single_file_name suspended_by suspended_at"),
            **_DATES,
            "id": installation_id,
            "app_id": app_id,
            "app_slug": APP_NAME.lower(),
            "account": self.account(owner),
            "target_id": 1,
            "target_type": "User",
            "repository_selection": "selected",
            "permissions": permissions,
            "events": [],
            "access_tokens_url": f"{self.api}/app/installations/{installation_id}/access_tokens",
            "repositories_url": f"{self.api}/installation/repositories",
            "html_url": f"{self.site}/settings/installations/{installation_id}",
        }

    def repository(self, full_name: str, default_branch: str) -> Json:
        url = f"{self.api}/repos/{full_name}"
        owner, name = full_name.split("/")
        return {
            **_links(url, "archive assignees blobs branches collaborators comments commits compare contents"),
            **_links(url, "contributors deployments downloads events forks git_commits git_refs git_tags"),
            **_links(url, "hooks issue_comment issue_events issues keys labels languages merges milestones"),
            **_links(url, "notifications pulls releases stargazers statuses subscribers subscription tags"),
            **_links(url, "teams trees"),
            **_all(f"{self.site}/{full_name}.git", "clone_url git_url ssh_url svn_url"),
            **_all(None, "description homepage language license mirror_url"),
            **_all(False, "archived disabled fork has_discussions has_downloads has_pages has_projects"),
            **_all(0, "forks forks_count network_count open_issues open_issues_count size"),
            **_all(0, "stargazers_count subscribers_count watchers watchers_count"),
            **_all(True, "private has_issues has_wiki"),
            **_identity(1, url, f"{self.site}/{full_name}"),
            **_DATES,
            "name": name,
            "full_name": full_name,
            "owner": self.account(owner),
            "default_branch": default_branch,
            "pushed_at": _DATES["updated_at"],
        }

    def listed_pull(self, pull: Pull, repository: Json, author: str) -> Json:
        url = f"{repository['url']}/pulls/{pull.number}"
        relations = "comments commits statuses html issue review_comments review_comment self"

        def end(branch: str, commit: str) -> Json:
            owner = repository["owner"]
            label = f"{owner['login']}:{branch}"
            return {"label": label, "ref": branch, "sha": commit, "repo": repository, "user": owner}

        return {
            **_links(url, "comments commits diff issue patch review_comment review_comments statuses"),
            **_all(None, "assignee auto_merge merge_commit_sha milestone"),
            **_identity(pull.number, url, f"{repository['html_url']}/pull/{pull.number}"),
            **_DATES,
            "_links": _all({"href": url}, relations),
            "number": pull.number,
            "title": pull.title,
            "body": pull.body or None,
            "state": pull.state,
            "draft": pull.draft,
            "head": end(pull.branch, pull.head_commit),
            "base": end(pull.base, pull.base_commit),
            "closed_at": _DATES["updated_at"] if pull.state == "closed" else None,
            "merged_at": _DATES["updated_at"] if pull.merged else None,
            "user": self.account(author),
            "author_association": "MEMBER",
            "labels": [],
            "locked": False,
        }

    def pull(self, pull: Pull, repository: Json, author: str) -> Json:
        return {
            **self.listed_pull(pull, repository, author),
            **_all(0, "additions changed_files comments commits deletions review_comments"),
            **_all(None, "mergeable merged_by"),
            "merged": pull.merged,
            "mergeable_state": "unknown",
            "maintainer_can_modify": False,
        }

    def issue(self, issue: Issue, full_name: str) -> Json:
        repository = f"{self.api}/repos/{full_name}"
        url, page = f"{repository}/issues/{issue.number}", f"{self.site}/{full_name}/issues/{issue.number}"
        kind = issue.type and {"id": 1, "node_id": "node-1", "name": issue.type, "description": None}
        pull = {"pull_request": _all(url, "url html_url diff_url patch_url")} if issue.is_pull else {}
        return {
            **_links(url, "comments events labels"),
            **_all(None, "assignee closed_at milestone"),
            **_identity(issue.number, url, page),
            **pull,
            "number": issue.number,
            "title": issue.title,
            "body": issue.body or None,
            "user": self.account(issue.author),
            "type": kind,
            "labels": [self.label(name, full_name) for name in issue.labels],
            "state": issue.state,
            "locked": False,
            "comments": len(issue.comments),
            "repository_url": repository,
            "created_at": issue.created_at,
            "updated_at": issue.updated_at,
        }

    def comment(self, comment: Comment, issue: Json) -> Json:
        url = f"{issue['repository_url']}/issues/comments/{comment.id}"
        return {
            **_identity(comment.id, url, f"{issue['html_url']}#issuecomment-{comment.id}"),
            **_all(comment.created_at, "created_at updated_at"),
            "issue_url": issue["url"],
            "user": self.account(comment.author),
            "body": comment.body,
        }

    def label(self, name: str, full_name: str) -> Json:
        return {
            **_all(None, "description archived_at archived_by"),
            "id": 1,
            "node_id": "node-1",
            "url": f"{self.api}/repos/{full_name}/labels/1",
            "name": name,
            "color": "ededed",
            "default": False,
        }

    def event(self, label: str | None, at: str, issue: Json) -> Json:
        """A labelling, or else the issue's transfer."""
        return {
            **_all(None, "commit_id commit_url performed_via_github_app"),
            "id": 1,
            "node_id": "node-1",
            "url": issue["events_url"],
            "actor": issue["user"],
            "event": "labeled" if label else "transferred",
            **({"label": {"name": label, "color": "ededed"}} if label else {}),
            "created_at": at,
        }

    def hook(self, hook: Json, full_name: str) -> Json:
        url = f"{self.api}/repos/{full_name}/hooks/{hook['id']}"
        return {
            **hook,
            **_links(url, "ping test"),
            **_DATES,
            "url": url,
            "type": "Repository",
            "config": hook["config"] | {"secret": "********"},
            "last_response": {"code": None, "status": "unused", "message": None},
        }


def _identity(number: int, url: str, html_url: str) -> Json:
    return {"id": number, "node_id": f"node-{number}", "url": url, "html_url": html_url}


def _links(url: str, names: str) -> Json:
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _all(value: object, names: str) -> Json:
    return dict.fromkeys(names.split(), value)


def error(status: int, message: str) -> Reply:
    return Reply(status, {"message": message, "documentation_url": "https://docs.github.com/rest"})
