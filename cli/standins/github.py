"""A local GitHub: its REST API for repositories, issues, pull requests and Apps, and git over HTTP."""

import base64
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cli.standins.github_answers import APP_NAME, Answers, Json, Pull, error
from cli.standins.github_git import BareRepository
from cli.standins.github_issues import Issues
from cli.standins.server import Reply, Request, StandIn

_API = "(?:/api/v3)?"
_NAME = "([^/]+/[^/]+)"


@dataclass
class _Repository:
    full_name: str
    git: BareRepository
    issues: Issues
    pulls: list[Pull] = field(default_factory=list)


@dataclass
class _Grant:
    """What an installation token may do. No `repositories` means all."""

    repositories: list[str]
    permissions: dict[str, str]


class GitHubStandIn(StandIn):
    """Set `drafts_available`, `can_push` or `app_permissions` to be a less obliging GitHub."""

    login = "turnout-bot"
    app_id = 4242
    installation_id = 77

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.token = f"ghp_{secrets.token_hex(18)}"
        self.drafts_available = True
        self.can_push = True
        self.app_permissions = {"contents": "write", "pull_requests": "write", "issues": "write"}
        self._root = root.absolute()
        self._repositories: dict[str, _Repository] = {}
        self._grants: dict[str, _Grant] = {}
        self._lock = threading.RLock()

        self.route("GET", f"{_API}/user", self._user)
        self.route("GET", f"{_API}/app", self._as_app(self._app))
        self.route("GET", f"{_API}/repos/{_NAME}/installation", self._as_app(self._installation))
        self.route("POST", rf"{_API}/app/installations/(\d+)/access_tokens", self._as_app(self._mint))
        self.route("GET", f"{_API}/repos/{_NAME}", self._in_repository(self._read_repository))
        self.route("GET", f"{_API}/repos/{_NAME}/pulls", self._in_repository(self._list_pulls))
        self.route("POST", f"{_API}/repos/{_NAME}/pulls", self._in_repository(self._create_pull))
        for method in ("GET", "PATCH"):
            self.route(method, rf"{_API}/repos/{_NAME}/pulls/(\d+)", self._in_repository(self._one_pull))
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
        issues = Issues(Answers(self.url, self.url), full_name, git.default_branch, self._lock)
        with self._lock:
            self._repositories[full_name.lower()] = _Repository(full_name, git, issues)
        return git.path

    def pulls(self, full_name: str) -> list[Pull]:
        """Oldest first. Changing one changes it here, as a person would on the site."""
        with self._lock:
            repository = self._repositories[full_name.lower()]
            _follow_branches(repository)
            return list(repository.pulls)

    def issues(self, full_name: str) -> Issues:
        return self._repositories[full_name.lower()].issues

    def branches(self, full_name: str) -> list[str]:
        return list(self._repositories[full_name.lower()].git.heads())

    def commit_as_person(self, full_name: str, branch: str, files: Mapping[str, str | bytes]) -> str:
        with self._lock:
            return self._repositories[full_name.lower()].git.commit(branch, files, "Change some files")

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

    def _mint(self, request: Request, installation_id: str) -> Reply:
        if int(installation_id) != self.installation_id:
            return error(404, "Not Found")
        asked = request.json if request.body else {}
        names = [name.lower() for name in asked.get("repositories", [])]
        permissions = asked.get("permissions") or self.app_permissions
        if not set(names) <= {full_name.partition("/")[2] for full_name in self._repositories}:
            return error(422, "There is at least one repository that does not exist or is not accessible.")
        if any(self.app_permissions.get(name) not in (level, "write") for name, level in permissions.items()):
            return error(422, "The permissions requested are not granted to this installation.")
        token = f"ghs_{self.app_id}_{jwt.encode({'jti': secrets.token_hex(150)}, secrets.token_bytes(32))}"
        self._grants[token] = _Grant(names, permissions)
        expiry = f"{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
        return Reply(201, {"token": token, "expires_at": expiry, "permissions": permissions})

    def _admit(self, request: Request, full_name: str, *, writes: str | None) -> _Repository | Reply:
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
        if writes and not (grant.permissions.get(writes) == "write" if grant else self.can_push):
            return error(
                403, f"Resource not accessible by {'integration' if grant else 'personal access token'}"
            )
        return repository

    def _in_repository(self, handler: Callable[..., Reply]) -> Callable[..., Reply]:
        def guarded(request: Request, full_name: str, *groups: str) -> Reply:
            with self._lock:
                found = self._admit(
                    request, full_name, writes=None if request.method == "GET" else "pull_requests"
                )
                if isinstance(found, Reply):
                    return found
                _follow_branches(found)
                return handler(request, found, *groups)

        return guarded

    def _read_repository(self, request: Request, repository: _Repository) -> Reply:
        by_user = _token_of(request) == self.token  # an App is shown no permissions, whatever it may do
        permissions = {"admin": False, "pull": by_user, "push": by_user and self.can_push}
        return Reply(json=self._describe(request, repository) | {"permissions": permissions})

    def _list_pulls(self, request: Request, repository: _Repository) -> Reply:
        state = request.query.get("state", "open")
        owner, colon, branch = request.query.get("head", "").partition(":")
        pulls = [pull for pull in repository.pulls if state in ("all", pull.state)]
        if colon:  # a head without its owner filters nothing
            ours = repository.full_name.lower().startswith(f"{owner.lower()}/")
            pulls = [pull for pull in pulls if ours and pull.branch == branch]
        if request.query.get("direction") != "asc":
            pulls.reverse()
        answers, described = self._answers(request), self._describe(request, repository)
        return Reply(json=[answers.listed_pull(pull, described, self.login) for pull in pulls])

    def _create_pull(self, request: Request, repository: _Repository) -> Reply:
        asked, heads = request.json, repository.git.heads()
        branch, base = asked["head"].rpartition(":")[2], asked["base"]
        body, draft = asked.get("body") or "", asked.get("draft", False)
        if draft and not self.drafts_available:
            return error(422, "Draft pull requests are not supported in this repository.")
        for end, name in (("head", branch), ("base", base)):
            if name not in heads:
                return _invalid(field=end, code="invalid")
        if len(body) > 65_536:
            return _invalid(
                code="custom", field="body", message="body is too long (maximum is 65536 characters)"
            )
        if any((pull.branch, pull.base, pull.state) == (branch, base, "open") for pull in repository.pulls):
            owner = repository.full_name.partition("/")[0]
            return _invalid(code="custom", message=f"A pull request already exists for {owner}:{branch}.")
        if not repository.git.commits_between(heads[base], heads[branch]):
            return _invalid(code="custom", message=f"No commits between {base} and {branch}")
        number = repository.issues.file(asked["title"], body, author=self.login, is_pull=True).number
        pull = Pull(number, branch, base, asked["title"], body, draft, heads[branch], heads[base])
        repository.pulls.append(pull)
        return Reply(201, self._answers(request).pull(pull, self._describe(request, repository), self.login))

    def _one_pull(self, request: Request, repository: _Repository, number: str) -> Reply:
        pull = next((pull for pull in repository.pulls if pull.number == int(number)), None)
        if not pull:
            return error(404, "Not Found")
        if request.method == "PATCH":
            for name in {"state", "title", "body"} & request.json.keys():
                setattr(pull, name, request.json[name])
        return Reply(json=self._answers(request).pull(pull, self._describe(request, repository), self.login))

    def _serve_issues(self, request: Request, full_name: str, path: str) -> Reply:
        with self._lock:
            found = self._admit(request, full_name, writes=None if request.method == "GET" else "issues")
            if isinstance(found, Reply):
                return found
            caller = self.login if _token_of(request) == self.token else f"{APP_NAME.lower()}[bot]"
            return found.issues.serve(request, path, caller)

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
            _follow_branches(found)
            return reply

    def _answers(self, request: Request) -> Answers:
        return Answers(self.url, f"{self.url}/api/v3" if request.path.startswith("/api/v3/") else self.url)

    def _describe(self, request: Request, repository: _Repository) -> Json:
        return self._answers(request).repository(repository.full_name, repository.git.default_branch)


def rate_limited(seconds: int, *, status: int = 403, secondary: bool = False) -> Reply:
    """For `refuse`: the hourly allowance is spent or, if `secondary`, requests came too fast."""
    if secondary:
        reply = error(status, "You have exceeded a secondary rate limit.")
        reply.headers = {"Retry-After": str(seconds)}
    else:
        reply = error(status, "API rate limit exceeded for user ID 1.")
        reply.headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + seconds)}
    return reply


def _follow_branches(repository: _Repository) -> None:
    """An open pull request moves with its branch, and closes when that is deleted."""
    open_pulls = [pull for pull in repository.pulls if pull.state == "open"]
    heads = repository.git.heads() if open_pulls else {}
    for pull in open_pulls:
        if pull.branch in heads:
            pull.head_commit = heads[pull.branch]
        else:
            pull.state = "closed"


def _token_of(request: Request) -> str:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(value).decode().partition(":")[2] if scheme == "Basic" else value


def _invalid(**detail: str) -> Reply:
    return Reply(
        422, error(422, "Validation Failed").json | {"errors": [{"resource": "PullRequest"} | detail]}
    )


@cache
def _app_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)
