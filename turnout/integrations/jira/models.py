"""Jira's JSON as Turnout's tickets, the same for Cloud and Data Center."""

from typing import Any

from pydantic import BaseModel

from turnout.core.roles.tracker import Attachment, Issue, IssueComment, Person

Json = dict[str, Any]

ISSUE_FIELDS = "summary,description,issuetype,project,components,reporter,creator,attachment"


class JiraProject(BaseModel):
    key: str
    name: str
    issue_types: list[str]


def person_from(user: Json) -> Person:
    user_id = user.get("accountId") or user["name"]
    return Person(id=user_id, name=user.get("displayName") or user_id)


def issue_from(issue: Json, site: str) -> Issue:
    fields = {name: value for name, value in issue["fields"].items() if value is not None}
    project, issue_type = fields.get("project", {}), fields.get("issuetype", {}).get("name")
    return Issue(
        id=str(issue["id"]),
        key=issue["key"],
        project_key=project.get("key") or issue["key"].rpartition("-")[0],
        summary=fields["summary"],
        description=fields.get("description", ""),
        url=f"{site}/browse/{issue['key']}",
        types=[issue_type] if issue_type else None,
        components=[component["name"] for component in fields.get("components", [])],
        reporter=_known_person(fields.get("reporter")),
        creator=_known_person(fields.get("creator")),
        service_desk=project.get("projectTypeKey") == "service_desk",
        attachments=[_attachment(each) for each in fields.get("attachment", [])],
    )


def comment_from(comment: Json) -> IssueComment:
    # Cloud says `jsdPublic`; Data Center has only the property, whose flag may be a string.
    flagged = any(
        each["key"] == "sd.public.comment" and each["value"].get("internal") in (True, "true")
        for each in comment.get("properties") or []
    )
    return IssueComment(
        id=str(comment["id"]),
        author=_known_person(comment.get("author")),
        body=comment.get("body") or "",
        internal=flagged or comment.get("jsdPublic") is False or bool(comment.get("visibility")),
        editor=_known_person(comment.get("updateAuthor")),
    )


def _attachment(attachment: Json) -> Attachment:
    return Attachment(
        filename=attachment["filename"],
        media_type=attachment.get("mimeType") or "application/octet-stream",
        size=attachment.get("size"),
        url=attachment["content"],
    )


def _known_person(user: Json | None) -> Person | None:
    """Anonymous and deleted users come without an id, or not at all."""
    return person_from(user) if user and (user.get("accountId") or user.get("name")) else None
