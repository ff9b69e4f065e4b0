"""The JSON that the GitHub stand-in answers with, holding every field that GitHub promises."""

from dataclasses import dataclass
from typing import Any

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


def _identity(number: int, url: str, html_url: str) -> Json:
    return {"id": number, "node_id": f"node-{number}", "url": url, "html_url": html_url}


def _links(url: str, names: str) -> Json:
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _all(value: object, names: str) -> Json:
    return dict.fromkeys(names.split(), value)
