"""The stand-ins, with the calls that only `make live` makes: those of people, and those that delete."""

import re
import secrets

from cli.demo.pull_page import DEVELOPER
from cli.standins.github import GitHubStandIn
from cli.standins.github_answers import error
from cli.standins.jira import JiraStandIn
from cli.standins.server import Reply
from tests.forges import STRANGER

_REVIEWS = {"REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED", "APPROVE": "APPROVED"}


class JiraWithDeletion(JiraStandIn):
    def __init__(self, **options):
        super().__init__(**options)
        self.may_delete, self.deleted = True, []
        self.route("POST", "/rest/api/2/issue", self._file)
        self._issue_route("DELETE", "", self._delete)
        self._admin_route("DELETE", r"/(\d+)", self._delete_webhook)

    def _permissions(self, request):
        reply = super()._permissions(request)
        for key, held in (("ADMINISTER", self.admin), ("DELETE_ISSUES", self.may_delete)):
            reply.json["permissions"][key] = {"key": key, "havePermission": held}
        return reply

    def _file(self, request):
        fields = request.json["fields"]
        place = {"project": fields["project"]["key"], "issue_type": fields["issuetype"]["name"]}
        issue = self.add_issue(fields["summary"], fields["description"], **place)
        self._hooks._echo(self._hooks.created(issue))
        return Reply(201, {"id": issue.id, "key": issue.key})

    def _delete(self, request, issue):
        self.deleted.append(self.issues.pop(issue.key))
        return Reply(204)

    def _delete_webhook(self, request, webhook_id):
        del self.webhooks[int(webhook_id) - 1]
        return Reply(204)


class GitHubWithPeople(GitHubStandIn):
    """It has one repository, which `DEVELOPER` administers."""

    def __init__(self, root, name, files):
        super().__init__(root)
        self.add_repository(name, files)
        self.it = self.repository(name)
        self.it.issues.roles |= {DEVELOPER: "admin", self.login: "write"}
        self.tokens = {login: f"ghp_{secrets.token_hex(18)}" for login in (DEVELOPER, STRANGER)}
        self._logins = {f"token {token}": login for login, token in self.tokens.items()}

    def _caller(self, request):
        return request.headers["X-Person"] or super()._caller(request)

    def serve(self, request):
        if login := self._logins.get(request.headers["Authorization"]):
            request.headers.replace_header("Authorization", f"token {self.token}")
            request.headers["X-Person"] = login
        if request.headers["Authorization"] != f"token {self.token}":
            return super().serve(request)
        with self._lock:
            return self._serve_person(request, self._caller(request)) or super().serve(request)

    def _serve_person(self, request, by):
        it, answers = self.it, self._answers(request)
        issues, asked = it.issues, request.json if request.body else {}
        is_admin = issues.roles.get(by) == "admin"
        match request.method, request.path.removeprefix(f"/repos/{it.full_name}").split("/")[1:]:
            case "GET", ["user"]:
                return Reply(json=answers.profile(by))
            case "GET", []:
                reply = self._read_repository(request, it.full_name)
                reply.json["permissions"]["admin"] = is_admin
                return reply
            case "POST", ["issues"]:
                shown = answers.issue(issues.file(asked["title"], asked["body"], author=by), it.full_name)
                it.webhooks.announce("issues", by, action="opened", issue=shown)
                return Reply(201, shown)
            case "PATCH", ["issues", "comments", comment_id]:
                [issue] = [
                    e for e in issues._issues.values() if int(comment_id) in (c.id for c in e.comments)
                ]
                issues.edit_comment(issue, int(comment_id), asked["body"], by=by)
            case "PATCH", ["issues", number]:
                issues.close(int(number), by=by)
            case "POST", ["graphql"] if "deleteIssue" in asked["query"]:
                if not is_admin:
                    return error(403, "Must be an administrator")
                issues.get(int(re.sub(r"\D", "", asked["variables"]["id"]))).deleted = True
            case "DELETE", ["labels", name]:
                issues.labels.remove(name)
            case "POST", ["statuses", commit]:
                it.checks.add_status(commit, asked["context"], asked["state"], asked["description"])
            case "POST", ["pulls", number, "reviews"]:
                inline = [(each["path"], each["line"], each["body"]) for each in asked["comments"]]
                it.reviews.add(
                    it.pulls.find(int(number)), _REVIEWS[asked["event"]], asked["body"], inline, by=by
                )
            case "GET", ["pulls", number, "requested_reviewers"]:
                people = map(answers.account, it.pulls.find(int(number)).requested_reviewers)
                return Reply(json={"users": list(people), "teams": []})
            case "PUT", ["pulls", number, "merge"]:
                it.pulls.merge(it.pulls.find(int(number)), by=by)
            case _:
                return None
        return Reply(json={})
