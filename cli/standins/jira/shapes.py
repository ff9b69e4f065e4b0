"""The stand-in's records as REST v2 shows them, on Cloud or on Data Center."""

import mimetypes
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from cli.standins.jira.records import STATUS_IDS, Attachment, Issue, Project, Transition

Json = dict[str, Any]

_CREATED = "2026-03-02T09:14:05.120+0000"


@dataclass
class Shapes:
    url: str
    cloud: bool

    def user(self, *, own: bool, login: str = "reporter") -> Json:
        login = "turnout" if own else login
        user = {"displayName": login.title(), "active": True}
        if self.cloud:  # privacy settings hide the email address
            return user | {"accountId": f"712020:{login}", "accountType": "atlassian"}
        return user | {"name": login, "key": f"JIRAUSER-{login}", "emailAddress": f"{login}@example.com"}

    def project(self, project: Project) -> Json:
        return {
            "self": f"{self.url}/rest/api/2/project/{project.id}",
            "id": project.id,
            "key": project.key,
            "name": project.key.title(),
            "projectTypeKey": "service_desk" if project.service_desk else "software",
        }

    def status(self, name: str) -> Json:
        category = {"To Do": "new", "Done": "done"}.get(name, "indeterminate")
        return {"id": STATUS_IDS[name], "name": name, "statusCategory": {"key": category}}

    def issue(self, issue: Issue) -> Json:
        return {
            "self": f"{self.url}/rest/api/2/issue/{issue.id}",
            "id": issue.id,
            "key": issue.key,
            "fields": {
                "summary": issue.summary,
                "description": issue.description or None,
                "issuetype": {"name": issue.issue_type, "subtask": False},
                "project": self.project(issue.project),
                "status": self.status(issue.status),
                "priority": {"id": "3", "name": "Medium"},
                "components": [{"name": name} for name in issue.components],
                "labels": list(issue.labels),
                "reporter": self.user(own=False, login=issue.reporter),
                "assignee": None,
                "attachment": [self.attachment(attachment) for attachment in issue.attachments],
                "created": f"{issue.created:%Y-%m-%dT%H:%M:%S}.{issue.created.microsecond // 1000:03}+0000",
            },
        }

    def found(self, issue: Issue, fields: list[str] | None) -> Json:
        """An issue in a search's results. Unless fields are named, Cloud gives only its id."""
        if not fields and self.cloud:
            return {"id": issue.id}
        shown = self.issue(issue)
        if fields and not {"*all", "*navigable"} & set(fields):
            shown["fields"] = {name: value for name, value in shown["fields"].items() if name in fields}
        return shown

    def attachment(self, attachment: Attachment) -> Json:
        cloud_path = f"/rest/api/2/attachment/content/{attachment.id}"
        data_center_path = f"/secure/attachment/{attachment.id}/{quote(attachment.filename, safe='')}"
        return {
            "id": attachment.id,
            "filename": attachment.filename,
            "mimeType": mime_type(attachment),
            "size": len(attachment.content),
            "content": self.url + (cloud_path if self.cloud else data_center_path),
        }

    def comment(self, issue: Issue, index: int, *, with_properties: bool = False) -> Json:
        comment = issue.comments[index]
        shown: Json = {
            "self": f"{self.url}/rest/api/2/issue/{issue.id}/comment/{comment.id}",
            "id": str(comment.id),
            "author": self.user(own=comment.own, login=comment.author),
            "body": comment.body,
            "created": _CREATED,
        }
        if self.cloud:
            shown["jsdPublic"] = not comment.internal
        if comment.restricted_to:
            shown["visibility"] = {"type": "role", "value": comment.restricted_to}
        if with_properties and comment.internal:
            shown["properties"] = [{"key": "sd.public.comment", "value": {"internal": True}}]
        return shown

    def transition(self, transition: Transition, *, with_fields: bool) -> Json:
        shown: Json = {
            "id": transition.id,
            "name": transition.name,
            "to": self.status(transition.to),
            "hasScreen": bool(transition.required_fields),
        }
        if with_fields:
            field = {"required": True, "operations": ["set"], "schema": {"type": "string"}}
            shown["fields"] = {
                name.lower(): field | {"key": name.lower(), "name": name}
                for name in transition.required_fields
            }
        return shown


def mime_type(attachment: Attachment) -> str:
    return mimetypes.guess_type(attachment.filename)[0] or "application/octet-stream"
