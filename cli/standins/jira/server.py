"""A Jira site on loopback, with the real one's quirks."""

import base64
import itertools
import re
import secrets
import threading
from collections.abc import Callable, Iterable, Mapping

import httpx2

from cli.standins.jira.jql import BadQuery, Query
from cli.standins.jira.records import PERMISSIONS, Attachment, Comment, Issue, Link, Project, Sprint
from cli.standins.jira.shapes import Shapes, mime_type
from cli.standins.jira.webhooks import Webhooks
from cli.standins.server import Reply, Request, StandIn

API = "/rest/api/2"
CLOUD_ID = "0b5f3c1e-6a2d-4c58-9e47-1d2f8a7b9c30"
_MAX_COMMENT_LENGTH = 32_767
_NO_ISSUE = "Issue does not exist or you do not have permission to see it."


class JiraStandIn(StandIn):
    """Cloud, or with `data_center` that major version of Data Center. It starts with the project PILOT."""

    def __init__(self, *, data_center: int | None = None) -> None:
        super().__init__()
        self.email = None if data_center else "turnout@example.com"
        self.token = f"standin-{secrets.token_hex(12)}"
        self.admin = True
        self.anonymous_browsing = False
        self.page_size = 100
        self.comment_limit = 5000
        self.projects: dict[str, Project] = {}
        self.issues: dict[str, Issue] = {}
        self.sprints: dict[str, Sprint] = {}
        self.groups: dict[str, list[str]] = {}  # the logins in each
        self._data_center = data_center
        self._token_expired = False
        self._lock = threading.RLock()
        self._ids = itertools.count(10001)
        self._attachments: dict[str, Attachment] = {}
        self._shapes = Shapes(self.url, cloud=not data_center)
        self._hooks = Webhooks(self._shapes, data_center_10=(data_center or 0) >= 10)
        self.webhooks = self._hooks.registered
        self.project("PILOT")
        self._add_routes()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._hooks.close()

    def project(self, key: str = "PILOT") -> Project:
        """Made on first use. Set its `service_desk`, `permissions` or `transitions` as needed."""
        with self._lock:
            return self.projects.setdefault(key, Project(str(10000 + len(self.projects)), key))

    def sprint(self, name: str) -> Sprint:
        """Made, open, on first use."""
        with self._lock:
            return self.sprints.setdefault(name, Sprint(1 + len(self.sprints), name))

    def add_issue(
        self,
        summary: str,
        description: str = "",
        *,
        project: str = "PILOT",
        issue_type: str = "Bug",
        components: Iterable[str] = (),
        labels: Iterable[str] = (),
        sprint: str | None = None,
        comments: Iterable[str | Comment] = (),
        attachments: Mapping[str, bytes] | None = None,
    ) -> Issue:
        with self._lock:
            number = 1 + sum(key.startswith(f"{project}-") for key in self.issues)
            issue = self.issues[f"{project}-{number}"] = Issue(
                id=str(next(self._ids)),
                key=f"{project}-{number}",
                project=self.project(project),
                summary=summary,
                description=description,
                issue_type=issue_type,
                components=list(components),
                labels=list(labels),
                sprints=[self.sprint(sprint)] if sprint else [],
                comments=[Comment(each) if isinstance(each, str) else each for each in comments],
                attachments=[self._store(name, content) for name, content in (attachments or {}).items()],
            )
            return issue

    def remove_way_to(self, status: str = "In Review", *, project: str = "PILOT") -> None:
        with self._lock:
            changed = self.project(project)
            changed.transitions = [way for way in changed.transitions if way.to != status]

    def expire_token(self) -> None:
        self._token_expired = True

    def delivery(self, issue: Issue, secret: str) -> tuple[bytes, dict[str, str]]:
        """A signed `jira:issue_created` body, and its headers."""
        with self._lock:
            return self._hooks.sign(self._hooks.created(issue), secret)

    def announce(self, issue: Issue) -> list[httpx2.Response]:
        """Deliver the issue's creation to each webhook that subscribes, and give their answers."""
        with self._lock:
            event = self._hooks.created(issue)
        return [self._hooks.deliver(event, webhook) for webhook in self._hooks.subscribers(event)]

    def serve(self, request: Request) -> Reply:
        with self._lock:
            if request.path.startswith("/media/") or self._is_signed_in(request):
                return super().serve(request)
            reply = self._serve_anonymously(request)
        if self._data_center:
            reply.headers["X-AUSERNAME"] = "anonymous"
        elif "Authorization" in request.headers:
            reply.headers["X-Seraph-LoginReason"] = "AUTHENTICATED_FAILED"
        return reply

    def _is_signed_in(self, request: Request) -> bool:
        basic = base64.b64encode(f"{self.email}:{self.token}".encode()).decode()
        expected = f"Bearer {self.token}" if self._data_center else f"Basic {basic}"
        return request.headers["Authorization"] == expected and not self._token_expired

    def _serve_anonymously(self, request: Request) -> Reply:
        """A bad token is not turned away: it sees what any visitor would."""
        if request.path == "/_edge/tenant_info" and not self._data_center:
            return Reply(json={"cloudId": CLOUD_ID})
        if request.path.startswith((f"{API}/serverInfo", f"{API}/search")):
            return super().serve(request)
        if re.match(f"{API}/(issue|project|attachment)/", request.path):
            public = self.anonymous_browsing and request.method == "GET"
            return super().serve(request) if public else _error(404, _NO_ISSUE)
        return _error(401, "Client must be authenticated to access this resource.")

    def _add_routes(self) -> None:
        self.route("GET", f"{API}/serverInfo", self._server_info)
        self.route("GET", f"{API}/myself", lambda request: Reply(json=self._shapes.user(own=True)))
        self.route("GET", f"{API}/user", self._show_user)
        self.route("GET", f"{API}/mypermissions", self._permissions)
        self.route(
            "GET", f"{API}/project" if self._data_center else f"{API}/project/search", self._list_projects
        )
        self.route("GET", f"{API}/project/([^/]+)(/statuses)?", self._show_project)
        for method in ("GET", "POST"):
            self.route(method, f"{API}/search" if self._data_center else f"{API}/search/jql", self._search)
            self.route(method, f"{API}/search", lambda request: _error(410, "This API has been removed."))
        self._issue_route("GET", "", self._show_issue)
        self._issue_route("PUT", "", self._edit_labels)
        self._issue_route("GET", "/comment", self._list_comments)
        self._issue_route("POST", "/comment", self._add_comment)
        self._issue_route("DELETE", r"/comment/\d+", self._delete_comment)
        self._issue_route("GET", "/transitions", self._list_transitions)
        self._issue_route("POST", "/transitions", self._transition)
        self._issue_route("POST", "/remotelink", self._link)
        if self._data_center:
            self.route("GET", r"/secure/attachment/(\d+)/.*", self._send_file)
        else:
            self.route("GET", rf"{API}/attachment/content/(\d+)", self._redirect_to_file)
            self.route("GET", r"/media/(\d+)", self._send_file)
        self._admin_route("GET", "", self._hooks.show_all)
        self._admin_route("POST", "", self._hooks.add)
        self._admin_route("PUT", r"/(\d+)", self._hooks.replace)

    def _issue_route(self, method: str, path: str, handler: Callable[[Request, Issue], Reply]) -> None:
        def find(request: Request, key: str) -> Reply:
            for issue in self.issues.values():
                names = [issue.id, issue.key, *issue.former_keys]
                if key.upper() in names and "BROWSE_PROJECTS" in issue.project.permissions:
                    return handler(request, issue)
            return _error(404, _NO_ISSUE)

        self.route(method, f"{API}/issue/([^/]+){path}", find)

    def _admin_route(self, method: str, path: str, handler: Callable[..., Reply]) -> None:
        def check(request: Request, *groups: str) -> Reply:
            return handler(request, *groups) if self.admin else _error(403, "You are not an administrator.")

        self.route(method, self._hooks.path + path, check)

    def _server_info(self, request: Request) -> Reply:
        kind, major = ("Server", self._data_center) if self._data_center else ("Cloud", 1001)
        return Reply(json={"baseUrl": self.url, "deploymentType": kind, "versionNumbers": [major, 0, 0]})

    def _show_user(self, request: Request) -> Reply:
        if not (named := request.query.get("username" if self._data_center else "accountId")):
            return _error(400, "The user must be named.")
        login = named.rpartition(":")[2]
        groups = [{"name": name} for name, members in self.groups.items() if login in members]
        listed = {"size": len(groups), "items": groups if "groups" in request.query.get("expand", "") else []}
        return Reply(json=self._shapes.user(own=False, login=login) | {"groups": listed})

    def _permissions(self, request: Request) -> Reply:
        if not self._data_center and "permissions" not in request.query:
            return _error(400, "The 'permissions' query parameter is required.")
        project = self.projects.get(request.query.get("projectKey", ""))
        if project is None:
            return _error(404, "Could not find the project.")
        held = {key: {"key": key, "havePermission": key in project.permissions} for key in PERMISSIONS}
        return Reply(json={"permissions": held})

    def _list_projects(self, request: Request) -> Reply:
        seen = [
            self._shapes.project(each)
            for each in self.projects.values()
            if "BROWSE_PROJECTS" in each.permissions
        ]
        if self._data_center:
            return Reply(json=seen)
        start = int(request.query.get("startAt", 0))
        end = start + min(int(request.query.get("maxResults", 50)), self.page_size)
        return Reply(
            json={"startAt": start, "total": len(seen), "isLast": end >= len(seen), "values": seen[start:end]}
        )

    def _show_project(self, request: Request, key: str, statuses: str | None) -> Reply:
        project = self.projects.get(key)
        if project is None or "BROWSE_PROJECTS" not in project.permissions:
            return _error(404, f"No project could be found with key '{key}'.")
        if statuses:
            has = [self._shapes.status(name) for name in dict.fromkeys(way.to for way in project.transitions)]
            return Reply(json=[{"name": name, "statuses": has} for name in project.issue_types])
        issue_types = [{"name": name} for name in project.issue_types]
        return Reply(json=self._shapes.project(project) | {"issueTypes": issue_types})

    def _show_issue(self, request: Request, issue: Issue) -> Reply:
        shown = self._shapes.issue(issue)
        if wanted := request.query.get("fields"):
            shown["fields"] = {
                name: value for name, value in shown["fields"].items() if name in wanted.split(",")
            }
        return Reply(json=shown)

    def _search(self, request: Request) -> Reply:
        asked = request.json if request.method == "POST" else request.query
        projects = [each for each in self.projects.values() if "BROWSE_PROJECTS" in each.permissions]
        try:
            query = Query(asked.get("jql", ""), projects, self.sprints.values())
        except BadQuery as error:
            return _error(400, str(error))
        if not (query.is_bounded or self._data_center):
            return _error(400, "Unbounded JQL queries are not allowed here. Please add a search restriction.")
        may_see = self._is_signed_in(request) or self.anonymous_browsing
        found = query.run([issue for issue in self.issues.values() if may_see and issue.project in projects])

        token = asked.get("nextPageToken", "after-0").removeprefix("after-")
        start = int(asked.get("startAt", 0) if self._data_center else token)
        size = min(int(asked.get("maxResults", 50)), self.page_size)
        fields = asked.get("fields")
        fields = fields.split(",") if isinstance(fields, str) else fields
        page = [self._shapes.found(issue, fields) for issue in found[start : start + size]]
        if self._data_center:
            return Reply(json={"startAt": start, "maxResults": size, "total": len(found), "issues": page})
        more = {"nextPageToken": f"after-{start + size}"} if start + size < len(found) else {}
        return Reply(json={"issues": page, "isLast": not more} | more)

    def _edit_labels(self, request: Request, issue: Issue) -> Reply:
        updates = request.json.get("update", {})
        editable = {"labels"} if "EDIT_ISSUES" in issue.project.permissions else set()
        if refused := [*request.json.get("fields", {}), *updates.keys() - editable]:
            reason = "Field '{}' cannot be set. It is not on the appropriate screen, or unknown."
            return _error(400, **{name: reason.format(name) for name in refused})
        labels = list(issue.labels)
        for edit in updates.get("labels", []):
            if " " in edit.get("add", ""):
                return _error(400, labels=f"The label '{edit['add']}' contains spaces which is invalid.")
            labels = [label for label in labels if label != edit.get("remove")]
            labels += [edit["add"]] if "add" in edit and edit["add"] not in labels else []
        issue.labels = labels
        return Reply(204)

    def _list_comments(self, request: Request, issue: Issue) -> Reply:
        start, total = int(request.query.get("startAt", 0)), len(issue.comments)
        size = min(int(request.query.get("maxResults", self.page_size)), self.page_size)
        expand = "properties" in request.query.get("expand", "")
        page = [self._shapes.comment(issue, n, with_properties=expand) for n in range(total)[start:][:size]]
        return Reply(json={"startAt": start, "maxResults": size, "total": total, "comments": page})

    def _delete_comment(self, request: Request, issue: Issue) -> Reply:
        for index, comment in enumerate(issue.comments):
            if request.path.endswith(f"/{comment.id}") and comment.own:
                del issue.comments[index]
                return Reply(204)
        return _error(404, "Can not find a comment for the id.")

    def _add_comment(self, request: Request, issue: Issue) -> Reply:
        body = request.json["body"]
        if "ADD_COMMENTS" not in issue.project.permissions:
            return _error(400, "You do not have the permission to comment on this issue.")
        if not body.strip():
            return _error(400, comment="Comment body can not be empty!")
        if len(body.encode("utf-16-le", "replace")) > 2 * _MAX_COMMENT_LENGTH:
            return _error(400, comment="The entered text is too long. It exceeds 32,767 characters.")
        if len(issue.comments) >= self.comment_limit:
            return _error(413, "The issue has reached its limit of comments.")
        flag = {"key": "sd.public.comment", "value": {"internal": True}}
        issue.comments.append(Comment(body, own=True, internal=flag in request.json.get("properties", [])))
        self._hooks.echo_comment(issue)
        return Reply(201, self._shapes.comment(issue, len(issue.comments) - 1))

    def _list_transitions(self, request: Request, issue: Issue) -> Reply:
        expand = "transitions.fields" in request.query.get("expand", "")
        offered = issue.transitions() if self._is_signed_in(request) else []
        return Reply(
            json={"transitions": [self._shapes.transition(way, with_fields=expand) for way in offered]}
        )

    def _transition(self, request: Request, issue: Issue) -> Reply:
        wanted = str(request.json["transition"]["id"])
        way = next((way for way in issue.transitions() if way.id == wanted), None)
        if way is None:
            return _error(400, f"Transition id '{wanted}' is not valid for this issue.")
        given = request.json.get("fields", {})
        if missing := [name for name in way.required_fields if name.lower() not in given]:
            return _error(400, **{name.lower(): f"{name} is required." for name in missing})
        former, issue.status = issue.status, way.to
        self._hooks.echo_transition(issue, former)
        return Reply(204)

    def _link(self, request: Request, issue: Issue) -> Reply:
        if "LINK_ISSUES" not in issue.project.permissions:
            return _error(403, "No Link Issue Permission for this issue.")
        sent = request.json
        link = Link(sent["object"]["url"], sent["object"]["title"], sent.get("globalId"))
        if len(link.title) > 255:
            return _error(400, title="The title must not exceed 255 characters.")
        known = [
            n for n, each in enumerate(issue.links) if link.global_id and each.global_id == link.global_id
        ]
        index = known[0] if known else len(issue.links)
        issue.links[index : index + 1] = [link]
        return Reply(
            200 if known else 201, {"id": index + 1, "self": f"{self.url}{request.path}/{index + 1}"}
        )

    def _store(self, filename: str, content: bytes) -> Attachment:
        attachment = Attachment(str(20001 + len(self._attachments)), filename, content)
        self._attachments[attachment.id] = attachment
        return attachment

    def _redirect_to_file(self, request: Request, attachment_id: str) -> Reply:
        if request.query.get("redirect") == "false":
            return self._send_file(request, attachment_id)
        return Reply(303, headers={"Location": f"{self.url}/media/{attachment_id}"})

    def _send_file(self, request: Request, attachment_id: str) -> Reply:
        attachment = self._attachments.get(attachment_id)
        if attachment is None:
            return _error(404, "The attachment does not exist.")
        headers = {"Content-Type": mime_type(attachment), "Content-Length": str(len(attachment.content))}
        return Reply(headers=headers, chunks=[attachment.content])


def _error(status: int, *messages: str, **field_errors: str) -> Reply:
    return Reply(status, {"errorMessages": list(messages), "errors": field_errors})
