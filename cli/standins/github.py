"""A local GitHub: its API for repositories, issues, pull requests, checks and Apps, and git over HTTP."""

import base64
import hashlib
import json
import re
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cli.standins.github_answers import APP_NAME, Answers, Pull, error
from cli.standins.github_checks import Checks
from cli.standins.github_git import BareRepository
from cli.standins.github_issues import Issues
from cli.standins.github_pulls import Pulls
from cli.standins.github_reviews import Reviews
from cli.standins.github_webhooks import Webhooks
from cli.standins.server import Reply, Request, StandIn

_API = "(?:/api/v3)?"
_NAME = "([^/]+/[^/]+)"


@dataclass
class Repository:
    full_name: str
    git: BareRepository
    webhooks: Webhooks
    issues: Issues
    pulls: Pulls
    reviews: Reviews
    checks: Checks


@dataclass
class _Grant:
    """What an installation token may do. No `repositories` means all."""

    repositories: list[str]
    permissions: dict[str, str]


class GitHubStandIn(StandIn):
    """Set `drafts_available`, `can_push`, `token_lacks` or `app_permissions` to restrict what it allows."""

    login = "turnout-bot"
    installation_id = 77

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.token = f"ghp_{secrets.token_hex(18)}"
        self.app_id = 1 + secrets.randbelow(10**9)  # clients keep an App's tokens, and ports are reused
        self.spent = 0  # requests that count against the rate limit
        self.token_lacks: set[str] = set()  # of `checks`, `statuses`, `actions` and `contents`
        self.drafts_available = True
        self.can_push = True
        self.signed_branches: list[
            str
        ] = []  # globs of a ruleset that requires signatures. It is not enforced
        self.app_permissions = {"contents": "write", "pull_requests": "write", "issues": "write"}
        self.app_permissions |= dict.fromkeys(("actions", "checks", "statuses"), "read")
        self._root = root.absolute()
        self._repositories: dict[str, Repository] = {}
        self._grants: dict[str, _Grant] = {}
        self._lock = threading.RLock()
        self._sender = ThreadPoolExecutor(1, "github-webhooks")

        self.route("GET", f"{_API}/user", self._user)
        self.route("GET", f"{_API}/app", self._as_app(self._app))
        self.route("GET", f"{_API}/repos/{_NAME}/installation", self._as_app(self._installation))
        self.route("POST", rf"{_API}/app/installations/(\d+)/access_tokens", self._as_app(self._mint))
        self.route("GET", f"{_API}/app/installations", self._as_app(self._installations))
        self.route("GET", f"{_API}/(user/repos|installation/repositories)", self._list_repositories)
        self.route("GET", f"{_API}/repos/{_NAME}/rules/branches/(.+)", self._branch_rules)
        self.route("GET", f"{_API}/repos/{_NAME}", self._read_repository)
        for method in ("GET", "POST", "PATCH", "DELETE"):
            self.route(method, f"{_API}/repos/{_NAME}/pulls(|/.*)", self._serve_pulls)
        self.route("GET", f"{_API}/repos/{_NAME}(/(?:commits|actions)/.*)", self._serve_checks)
        self.route("POST", "(?:/api)?/graphql", self._serve_graphql)
        self.route("GET", rf"/logs/{_NAME}/(\d+)", self._serve_log)
        for method in ("GET", "POST", "DELETE"):
            self.route(
                method, f"{_API}/repos/{_NAME}(/(?:issues|labels|collaborators|hooks).*)", self._serve_issues
            )
        self.route("GET", "/user-attachments/.*", self._serve_upload)
        self.route("GET", rf"/{_NAME}\.git/(info/refs)", self._serve_git)
        self.route("POST", rf"/{_NAME}\.git/(git-upload-pack|git-receive-pack)", self._serve_git)

    @property
    def private_key(self) -> str:
        """The App's key, in the form that GitHub issues."""
        return (
            _app_key().private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()
        )

    def add_repository(
        self, full_name: str, files: Mapping[str, str | bytes], *, default_branch: str = "main"
    ) -> Path:
        """The path of the new bare repository. With no files, it has no commit."""
        git = BareRepository(self._root / f"{full_name}.git", default_branch)
        if files:
            git.commit(default_branch, files, "Start the project")
        answers, lock = Answers(self.url, self.url), self._lock
        described = answers.repository(full_name, default_branch)
        webhooks = Webhooks(answers, described, self._sender)
        issues = Issues(answers, full_name, webhooks, lock)
        pulls = Pulls(answers, described, git, issues, lock)
        reviews, checks = (
            Reviews(answers, git, pulls, webhooks, lock),
            Checks(answers, described, webhooks, lock),
        )
        with lock:
            self._repositories[full_name.lower()] = Repository(
                full_name, git, webhooks, issues, pulls, reviews, checks
            )
        return git.path

    def repository(self, full_name: str) -> Repository:
        return self._repositories[full_name.lower()]

    def pulls(self, full_name: str) -> list[Pull]:
        """Oldest first. Changing one changes it here, as a person would on the site."""
        pulls = self.repository(full_name).pulls
        pulls.follow_branches()
        return list(pulls.all)

    def issues(self, full_name: str) -> Issues:
        return self.repository(full_name).issues

    def branches(self, full_name: str) -> list[str]:
        return list(self.repository(full_name).git.heads())

    def commit_as_person(self, full_name: str, branch: str, files: Mapping[str, str | bytes]) -> str:
        with self._lock:
            commit = self.repository(full_name).git.commit(branch, files, "Change some files")
            self.repository(full_name).pulls.follow_branches()
            return commit

    def serve(self, request: Request) -> Reply:
        """Adds ETags, which hold for one token, and counts what GitHub's primary rate limit would."""
        reply, token = super().serve(request), _token_of(request)
        if reply.json is not None and (request.method, reply.status) == ("GET", 200):
            etag = f'W/"{hashlib.sha256(json.dumps([token, reply.json]).encode()).hexdigest()}"'
            if request.headers["If-None-Match"] == etag:
                return Reply(304, headers={"ETag": etag})
            reply.headers["ETag"] = etag
        if (token == self.token or token in self._grants) and ".git/" not in request.path:
            with self._lock:
                self.spent += 1
        return reply

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._sender.shutdown(wait=False, cancel_futures=True)

    def _user(self, request: Request) -> Reply:
        if _token_of(request) in self._grants:
            return error(403, "Resource not accessible by integration")
        if _token_of(request) != self.token:
            return error(401, "Bad credentials")
        return Reply(json=self._answers(request).profile(self.login))

    def _as_app(self, handler: Callable[..., Reply]) -> Callable[..., Reply]:
        def guarded(request: Request, *groups: str) -> Reply:
            try:
                jwt.decode(_token_of(request), _app_key().public_key(), ["RS256"], issuer=str(self.app_id))
            except jwt.PyJWTError:
                return error(401, "A JSON web token could not be decoded")
            with self._lock:
                return handler(request, *groups)

        return guarded

    def _app(self, request: Request) -> Reply:
        return Reply(json={"id": self.app_id, "slug": APP_NAME.lower(), "name": APP_NAME})

    def _installation(self, request: Request, full_name: str) -> Reply:
        if full_name.lower() not in self._repositories:
            return error(404, "Not Found")
        answers, owner = self._answers(request), full_name.partition("/")[0]
        return Reply(
            json=answers.installation(self.installation_id, self.app_id, owner, self.app_permissions)
        )

    def _installations(self, request: Request) -> Reply:
        return Reply(
            json=[
                self._answers(request).installation(
                    self.installation_id, self.app_id, "acme", self.app_permissions
                )
            ]
        )

    def _list_repositories(self, request: Request, path: str) -> Reply:
        by_user, answers = path == "user/repos", self._answers(request)
        if _token_of(request) not in ([self.token] if by_user else self._grants):
            return error(401, "Bad credentials")
        return answers.page(
            request,
            list(self._repositories.values()),
            lambda each: answers.repository(each.full_name, each.git.default_branch),
            under="" if by_user else "repositories",
        )

    def _branch_rules(self, request: Request, full_name: str, branch: str) -> Reply:
        if isinstance(found := self._admit(request, full_name, writes=None), Reply):
            return found
        return Reply(
            json=[
                {"type": "required_signatures"} for glob in self.signed_branches if fnmatchcase(branch, glob)
            ]
        )

    def _mint(self, request: Request, installation_id: str) -> Reply:
        if int(installation_id) != self.installation_id:
            return error(404, "Not Found")
        asked = request.json if request.body else {}
        names = [name.lower() for name in asked.get("repositories", [])]
        permissions = asked.get("permissions") or self.app_permissions
        if not set(names) <= {full_name.partition("/")[2] for full_name in self._repositories}:
            return error(422, "There is at least one repository that does not exist or is not accessible.")
        held = self.app_permissions | {"metadata": "read"}  # which every App has
        if any(held.get(name) not in (level, "write") for name, level in permissions.items()):
            return error(422, "The permissions requested are not granted to this installation.")
        token = f"ghs_{self.app_id}_{jwt.encode({'jti': secrets.token_hex(150)}, secrets.token_bytes(32))}"
        self._grants[token] = _Grant(names, permissions)
        expiry = f"{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
        return Reply(201, {"token": token, "expires_at": expiry, "permissions": permissions})

    def _admit(self, request: Request, full_name: str, *, writes: str | None) -> Repository | Reply:
        """The repository, or the refusal. `writes` names the permission that a write needs."""
        grant = self._grants.get(_token_of(request))
        if not grant and _token_of(request) != self.token:
            return error(401, "Bad credentials")
        repository = self._repositories.get(full_name.lower())
        hidden = (
            grant and grant.repositories and full_name.lower().partition("/")[2] not in grant.repositories
        )
        if not repository or hidden:
            return error(404, "Not Found")
        if writes and not (grant.permissions.get(writes) == "write" if grant else self._token_writes(writes)):
            return self._no(request)
        return repository

    def _token_writes(self, permission: str) -> bool:
        return self.can_push and permission not in self.token_lacks

    def _no(self, request: Request) -> Reply:
        kind = "personal access token" if _token_of(request) == self.token else "integration"
        return error(403, f"Resource not accessible by {kind}")

    def _may_read(self, request: Request, permission: str) -> bool:
        if grant := self._grants.get(_token_of(request)):
            return permission in grant.permissions
        return permission not in self.token_lacks

    def _caller(self, request: Request) -> str:
        return self.login if _token_of(request) == self.token else f"{APP_NAME.lower()}[bot]"

    def _read_repository(self, request: Request, full_name: str) -> Reply:
        found = self._admit(request, full_name, writes=None)
        if isinstance(found, Reply):
            return found
        by_user = _token_of(request) == self.token  # an App is shown no permissions, whatever it may do
        permissions = {"admin": False, "pull": by_user, "push": by_user and self.can_push}
        described = self._answers(request).repository(found.full_name, found.git.default_branch)
        return Reply(json=described | {"permissions": permissions})

    def _serve_pulls(self, request: Request, full_name: str, path: str) -> Reply:
        with self._lock:
            found = self._admit(
                request, full_name, writes=None if request.method == "GET" else "pull_requests"
            )
            if isinstance(found, Reply):
                return found
            pulls, caller = found.pulls, self._caller(request)
            pulls.follow_branches()
            match request.method, path.split("/")[1:]:
                case "GET", []:
                    return pulls.serve_list(request)
                case "POST", [] if request.json.get("draft") and not self.drafts_available:
                    return error(422, "Draft pull requests are not supported in this repository.")
                case "POST", []:
                    return pulls.serve_new(request, caller)
                case "DELETE", ["comments", comment_id]:
                    for each in pulls.all:
                        each.inline[:] = [reply for reply in each.inline if str(reply.id) != comment_id]
                    return Reply(204)
                case "GET", [number] if pull := pulls.find(int(number)):
                    return Reply(json=pulls.shown(pull))
                case "PATCH", [number] if pull := pulls.find(int(number)):
                    return pulls.serve_edit(request, pull, caller)
                case "POST", [number, "requested_reviewers"] if pull := pulls.find(int(number)):
                    return pulls.serve_review_request(request, pull, caller)
                case _, [number, *rest] if pull := pulls.find(int(number)):
                    return found.reviews.serve(request, pull, rest, caller)
            return error(404, "Not Found")

    def _serve_issues(self, request: Request, full_name: str, path: str) -> Reply:
        with self._lock:
            found = self._admit(request, full_name, writes=None)
            if request.method != "GET" and isinstance(found, Repository):
                about = re.match(r"/issues/(\d+)", path)
                is_pull = about and found.issues.is_pull(int(about[1]))
                found = self._admit(request, full_name, writes="pull_requests" if is_pull else "issues")
            return (
                found
                if isinstance(found, Reply)
                else found.issues.serve(request, path, self._caller(request))
            )

    def _serve_checks(self, request: Request, full_name: str, path: str) -> Reply:
        with self._lock:
            found = self._admit(request, full_name, writes=None)
            if isinstance(found, Reply):
                return found
            permission = {"check-runs": "checks", "status": "statuses"}.get(
                path.rpartition("/")[2], "actions"
            )
            return (
                found.checks.serve(request, path)
                if self._may_read(request, permission)
                else self._no(request)
            )

    def _serve_graphql(self, request: Request) -> Reply:
        """Knows two operations, by their names. A refusal comes with status 200."""
        query, asked = request.json["query"], request.json["variables"]
        marks_ready = "markPullRequestReadyForReview" in query
        if marks_ready:
            full_name, _, number = asked["pullRequestId"].removeprefix("PR_").partition("#")
        else:
            full_name, number = f"{asked['owner']}/{asked['name']}", asked["number"]
        with self._lock:
            found = self._admit(request, full_name, writes="contents" if marks_ready else None)
            if isinstance(found, Reply):
                refusal = {"type": "FORBIDDEN", "message": found.json["message"]}
                return found if found.status == 401 else Reply(json={"data": None, "errors": [refusal]})
            if not (pull := found.pulls.find(int(number))):
                return Reply(json={"data": None, "errors": [{"type": "NOT_FOUND", "message": "Not found"}]})
            if marks_ready:
                found.pulls.mark_ready(pull, by=self._caller(request))
                return Reply(
                    json={"data": {"markPullRequestReadyForReview": {"pullRequest": {"isDraft": False}}}}
                )
            threads = found.reviews.threads(pull, asked.get("after"))
            return Reply(json={"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}})

    def _serve_log(self, request: Request, full_name: str, job_id: str) -> Reply:
        return self.repository(full_name).checks.serve_log(request, job_id)

    def _serve_upload(self, request: Request) -> Reply:
        replies = (each.issues.serve_upload(request) for each in self._repositories.values())
        return next(filter(None, replies), Reply(404))

    def _serve_git(self, request: Request, full_name: str, resource: str) -> Reply:
        pushing = "git-receive-pack" in (resource, request.query.get("service"))
        found = self._admit(request, full_name, writes="contents" if pushing else None)
        if isinstance(found, Reply):
            headers = {"Content-Type": "text/plain", "WWW-Authenticate": 'Basic realm="GitHub"'}
            return Reply(found.status, headers=headers, chunks=[found.json["message"].encode()])
        if resource != "git-receive-pack":
            return found.git.serve(request, resource)
        with self._lock:
            reply = found.git.serve(request, resource)
            found.pulls.follow_branches()
            return reply

    def _answers(self, request: Request) -> Answers:
        return Answers(self.url, f"{self.url}/api/v3" if request.path.startswith("/api/v3/") else self.url)


def rate_limited(seconds: int, *, status: int = 403, secondary: bool = False) -> Reply:
    """For `refuse`: the hourly allowance is spent or, if `secondary`, requests came too fast."""
    if secondary:
        reply = error(status, "You have exceeded a secondary rate limit.")
        reply.headers = {"Retry-After": str(seconds)}
    else:
        reply = error(status, "API rate limit exceeded for user ID 1.")
        reply.headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + seconds)}
    return reply


def _token_of(request: Request) -> str:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(value).decode().partition(":")[2] if scheme == "Basic" else value


@cache
def _app_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)
