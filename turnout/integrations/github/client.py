"""GitHub and GitHub Enterprise Server, by token or as an App."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count, islice
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

import jwt
from github import Auth, Github, GithubException, RateLimitExceededException
from github.Repository import Repository as ApiRepository
from github.Requester import HTTPRequestsConnectionClass, HTTPSRequestsConnectionClass, Requester

from turnout.core.addresses import require_public
from turnout.core.errors import Invalid, NotConfigured, Refused, TurnoutError, Unavailable
from turnout.core.outside.blocking import Adapter, run_blocking
from turnout.core.outside.breaker import Breaker
from turnout.core.outside.http import Http
from turnout.core.roles.code_host import GitAccess
from turnout.core.roles.feed import MAX_CHOICES
from turnout.integrations.forge.api import Answer, Denied, Missing, Query, Repository
from turnout.integrations.github.memory import LOGINS, TOKENS, get_if_changed

# What an App's token may write. Each role gets its own, so an App that only hosts code needs no more.
FOR_CODE = ("contents", "pull_requests")
FOR_ISSUES = ("issues",)
FOR_CHECKS = ("actions", "checks", "statuses")  # to read, as far as the App has them

_FULL_NAME = re.compile(r"[\w-]+/(?!\.\.?$)[\w.-]+", re.ASCII)
_NOT_AN_API = "The base URL does not answer as GitHub's API. Enterprise Server's is https://HOST/api/v3."
TOO_QUICK = "was submitted too quickly"  # the limit on creating content, which can come as a 422
_TOKEN_MARGIN = 15 * 60  # seconds of life that a minted token must have left, to see a push through

T = TypeVar("T")


class _PlainConnection(HTTPRequestsConnectionClass):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.session.mount("http://", Adapter())


class _SecureConnection(HTTPSRequestsConnectionClass):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.session.mount("https://", Adapter())


Requester.injectConnectionClasses(_PlainConnection, _SecureConnection)  # its only way to take a transport


class GitHubRepository(Repository):
    default_branch: str
    html_url: str


class GitHubClient:
    title: ClassVar[str] = "GitHub"
    full_pages: ClassVar[Query] = {"per_page": 100}

    def __init__(
        self,
        *,
        base_url: str,
        token: str | None,
        app_id: int | None,
        private_key: str | None,
        installation_id: int | None,
        timeout: float,
        allow_private: bool,
        writes: tuple[str, ...] = FOR_CODE,
        breaker: Breaker | None = None,
        reads: tuple[str, ...] = (),
    ) -> None:
        self._api_url, self._git_url = addresses(base_url)
        self._token = (token or "").strip()
        self._auth = _credentials(self._token, app_id, private_key)
        self._installation_id = installation_id
        self._writes = writes
        self._http = Http(self.title, timeout, allow_private, breaker)
        self._reads = reads
        everything = (self._api_url, self._token, app_id, private_key, installation_id, writes, reads)
        self.identity = hashlib.sha256(ascii(everything).encode()).hexdigest()
        self._repositories: dict[str, GitHubRepository] = {}

    async def whoami(self) -> str:
        """The token's login, or the App's name."""
        return await self._about_caller("login" if self._token else "name")

    async def login(self) -> str:
        """The author of what is written with these credentials."""
        if not (login := LOGINS.get(self.identity)):
            login = await self.whoami() if self._token else f"{await self._about_caller('slug')}[bot]"
            LOGINS.keep(self.identity, login)
        return login

    async def _about_caller(self, field: str) -> str:
        def ask() -> str:
            with self._session(self._auth) as github:
                path = "/user" if self._token else "/app"
                return str(get_if_changed(github.requester, self.identity, path, {}).json[field])

        return await self._call("say who is calling", ask, missing=_NOT_AN_API)

    async def repository(self, full_name: str) -> GitHubRepository:
        """The repository, under its present name if it was renamed."""
        if not _FULL_NAME.fullmatch(full_name):
            raise Invalid(f"{full_name!r} is not a repository's name. Write it as owner/name.")

        def read() -> GitHubRepository:
            # An installation that was found through the repository proves that the repository is there.
            with self._session_for(full_name, must_exist=not self._installation_id) as github:
                found = get_if_changed(github.requester, self.identity, f"/repos/{full_name}", {}).json
            # An App's `permissions` are all false. It may push, or its token would not have been minted.
            may_push = not self._token or found.get("permissions", {}).get("push", False)
            return GitHubRepository.model_validate(found | {"can_push": may_push and not found["archived"]})

        missing = f"The GitHub repository {full_name} does not exist, or {self._caller} has no access to it."
        self._repositories[full_name] = await self._call(f"read {full_name}", read, missing=missing)
        return self._repositories[full_name]

    async def repositories(self) -> list[str]:
        def names(token: str, path: str, under: str | None = None) -> Iterator[str]:
            with self._session(Auth.Token(token)) as github:
                for page in count(1):
                    headers, found = github.requester.requestJsonAndCheck(
                        "GET", path, {**self.full_pages, "page": page}
                    )
                    listed = found[under] if under else found
                    yield from (each["full_name"] for each in listed)
                    if not (listed and Answer.of(listed, headers).has_more):
                        return

        def of_installations() -> Iterator[str]:
            with self._session(self._auth) as github:
                ask, known = github.requester.requestJsonAndCheck, self._installation_id
                for id in [known] if known else [each["id"] for each in ask("GET", "/app/installations")[1]]:
                    scope = {"permissions": {"metadata": "read"}}
                    _, minted = ask("POST", f"/app/installations/{id}/access_tokens", input=scope)
                    yield from names(minted["token"], "/installation/repositories", "repositories")

        reachable = names(self._token, "/user/repos") if self._token else of_installations()
        return await self._call(
            "list the repositories", lambda: list(islice(reachable, MAX_CHOICES)), missing=_NOT_AN_API
        )

    async def git_access(self, full_name: str) -> GitAccess:
        def locate(_: ApiRepository, name: str) -> GitAccess:
            if not self._http.allow_private:
                require_public(self._git_url)
            # Never the answer's clone_url: the token goes only to the host that it was entered for.
            return GitAccess(f"{self._git_url}/{name}.git", self._token_for(full_name))

        return await self.call_on(full_name, "give access to the code", locate)

    async def request(
        self,
        full_name: str,
        method: str,
        path: str,
        *,
        action: str,
        query: Query | None = None,
        body: Any = None,
    ) -> Answer:
        def ask(repository: ApiRepository, _: str) -> Answer:
            # Not for issues: their lists' addresses change with each poll, and their images' links expire.
            if method == "GET" and self._writes != FOR_ISSUES:
                return get_if_changed(repository.requester, self.identity, repository.url + path, query or {})
            with_html = (
                {"Accept": "application/vnd.github.full+json"} if path.startswith("/issues/") else None
            )
            headers, answer = repository.requester.requestJsonAndCheck(
                method, repository.url + path, dict(query or {}), with_html, body
            )
            return Answer.of(answer, headers)

        return await self.call_on(full_name, action, ask)

    async def call_on(self, full_name: str, action: str, work: Callable[[ApiRepository, str], T]) -> T:
        """`work` gets the repository's present name too, since writes and git follow no redirect."""
        name = (self._repositories.get(full_name) or await self.repository(full_name)).full_name

        def in_session() -> T:
            with self._session_for(full_name) as github:
                return work(github.get_repo(name), name)

        missing = f"GitHub could not {action} in {name}: it does not exist, or {self._caller} has no access."
        return await self._call(f"{action} in {name}", in_session, missing=missing)

    async def _call(self, action: str, work: Callable[[], T], *, missing: str) -> T:
        def explained() -> T:
            # No cause is chained: the libraries' errors hold headers and whole answers.
            try:
                return work()
            except GithubException as error:
                raise self._failure(error, action, missing) from None
            except jwt.PyJWTError:
                raise Invalid(
                    "The GitHub App's private key is not the PEM file that GitHub issued."
                ) from None
            except json.JSONDecodeError:
                raise Unavailable(f"GitHub's answer broke off, asked to {action}.") from None
            except (AssertionError, LookupError, RuntimeError, TypeError, ValueError):
                # What PyGithub and our models make of a web page, or of a redirect to another host.
                raise Refused(_NOT_AN_API) from None

        return await run_blocking(self._http, action, explained)

    def _failure(self, error: GithubException, action: str, missing: str) -> TurnoutError:
        headers = error.headers or {}
        limited = "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0"
        if (
            error.status == 429
            or isinstance(error, RateLimitExceededException)
            or (error.status == 403 and limited)
            or TOO_QUICK in reason_of(error)
        ):
            wait = _seconds_to_wait(headers)
            return Unavailable(
                f"GitHub's rate limit was reached. It lifts in {wait:.0f} s.", retry_after=wait
            )
        if error.status == 408 or error.status >= 500:
            asked = _seconds_to_wait(headers) if "retry-after" in headers else None
            return Unavailable(f"GitHub answered {error.status}, asked to {action}.", retry_after=asked)
        if error.status == 401 and self._token:
            return Refused(
                "GitHub did not accept the token. It may have expired: give the connection a new one."
            )
        if error.status == 401:
            return Refused(
                "GitHub did not accept the App's credentials. Check its id and private key, "
                f"and this server's clock. GitHub said: {reason_of(error)}"
            )
        if error.status in (404, 410):
            return Missing(missing)
        reason = reason_of(error).replace(self._token, "[redacted]") if self._token else reason_of(error)
        return (Denied if error.status == 403 else Refused)(
            f"GitHub refused to {action} ({error.status}): {reason}"
        )

    @property
    def _caller(self) -> str:
        return "the token" if self._token else "the App's installation"

    def _session(self, auth: Auth.Auth) -> Github:
        """A new one for each call, since PyGithub's connection cannot be shared between threads."""
        return Github(
            base_url=self._api_url,
            auth=auth,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
            lazy=True,
        )

    @contextmanager
    def _session_for(self, full_name: str, *, must_exist: bool = False) -> Iterator[Github]:
        with self._session(Auth.Token(self._token_for(full_name))) as github:
            try:
                yield github
            except GithubException as error:
                # An App's token can take some seconds to reach all of GitHub's servers.
                if not self._token and (error.status == 401 or (error.status == 404 and must_exist)):
                    self.forget_token(full_name)  # or it was revoked
                    raise Unavailable("GitHub does not yet know the token that it just issued.") from None
                raise

    def forget_token(self, full_name: str) -> None:
        TOKENS.forget((self.identity, full_name))

    def _token_for(self, full_name: str) -> str:
        if self._token:
            return self._token
        token, expiry = TOKENS.get((self.identity, full_name)) or ("", 0)
        if expiry - time.time() < _TOKEN_MARGIN:
            token, expiry = self._mint(full_name)
            TOKENS.keep((self.identity, full_name), (token, expiry))
        return token

    def _mint(self, full_name: str) -> tuple[str, float]:
        # Plain requests, because PyGithub's own call cannot narrow a token to a repository.
        with self._session(self._auth) as github:
            ask = github.requester.requestJsonAndCheck
            installation, reads = self._installation_id, {}
            if self._reads or not installation:
                _, found = ask("GET", f"/repos/{full_name}/installation")
                installation = installation or found["id"]
                reads = {name: "read" for name in self._reads if name in found["permissions"]}
            scope = {
                "repositories": [full_name.partition("/")[2]],
                "permissions": dict.fromkeys(self._writes, "write") | reads,
            }
            try:
                _, minted = ask("POST", f"/app/installations/{installation}/access_tokens", input=scope)
            except GithubException as error:
                if error.status == 404:
                    raise Refused(f"The GitHub App has no installation {installation}.") from None
                if error.status != 422:
                    raise
                raise Denied(
                    f"The GitHub App must be installed on {full_name}, with write access to "
                    f"{' and '.join(self._writes).replace('_', ' ')}. GitHub said: {reason_of(error)}"
                ) from None
        return minted["token"], datetime.fromisoformat(minted["expires_at"]).timestamp()


def addresses(base_url: str) -> tuple[str, str]:
    """The API's URL, and that of the git host which belongs to it."""
    url = urlsplit(base_url.strip().rstrip("/"))
    if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
        raise Invalid("GitHub's base URL must be like https://api.github.com or https://HOST/api/v3.")
    if url.hostname in ("github.com", "www.github.com", "api.github.com"):
        return "https://api.github.com", "https://github.com"
    git_host = url.netloc.removeprefix("api.") if url.hostname.endswith(".ghe.com") else url.netloc
    return (
        f"{url.scheme}://{url.netloc}{url.path}",
        f"{url.scheme}://{git_host}{url.path.removesuffix('/api/v3')}",
    )


def _credentials(token: str, app_id: int | None, private_key: str | None) -> Auth.Auth:
    if token:
        if not re.fullmatch(r"[!-~]+", token):
            raise Invalid(
                "The GitHub token holds spaces or other characters that no token has. Copy it again."
            )
        return Auth.Token(token)
    if app_id and private_key:
        # A key kept in a one-line setting has its line breaks written out.
        return Auth.AppAuth(app_id, private_key.replace("\\n", "\n"))
    raise NotConfigured("A GitHub connection needs a token, or an App's id and private key.")


def reason_of(error: GithubException) -> str:
    answer = error.data if isinstance(error.data, dict) else {}
    details = [
        detail.get("message") or f"{detail.get('field')} is {detail.get('code')}"
        if isinstance(detail, dict)
        else str(detail)
        for detail in answer.get("errors") or []
    ]
    return ("; ".join(details) or str(answer.get("message", "no reason was given")))[:500]


def _seconds_to_wait(headers: dict[str, str]) -> float:
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(1, float(headers["x-ratelimit-reset"]) - time.time())
    return 60
