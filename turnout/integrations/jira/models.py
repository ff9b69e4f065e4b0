"""What Turnout reads from Jira, the same for Cloud and Data Center."""

from typing import Any, Self

from pydantic import BaseModel

Json = dict[str, Any]


class JiraUser(BaseModel):
    id: str
    name: str
    email: str | None = None

    @classmethod
    def from_jira(cls, user: Json) -> Self:
        user_id = user.get("accountId") or user["name"]
        return cls(
            id=user_id, name=user.get("displayName") or user_id, email=user.get("emailAddress") or None
        )


class JiraProject(BaseModel):
    key: str
    name: str
    issue_types: list[str]


class JiraAttachment(BaseModel):
    id: str
    filename: str
    mime_type: str
    size: int
    url: str

    @classmethod
    def from_jira(cls, attachment: Json) -> Self:
        return cls(
            id=str(attachment["id"]),
            filename=attachment["filename"],
            mime_type=attachment.get("mimeType") or "application/octet-stream",
            size=attachment.get("size") or 0,
            url=attachment["content"],
        )


ISSUE_FIELDS = "summary,description,issuetype,status,project,components,labels,reporter,creator,attachment"


class JiraIssue(BaseModel):
    id: str
    key: str
    summary: str
    description: str
    issue_type: str | None
    status: str
    project_key: str
    components: list[str]
    labels: list[str]
    reporter: JiraUser | None
    creator: JiraUser | None = None  # unlike the reporter, nobody can set it
    service_desk: bool
    attachments: list[JiraAttachment]

    @classmethod
    def from_jira(cls, issue: Json) -> Self:
        fields = {name: value for name, value in issue["fields"].items() if value is not None}
        project = fields.get("project", {})
        return cls(
            id=str(issue["id"]),
            key=issue["key"],
            summary=fields["summary"],
            description=fields.get("description", ""),
            issue_type=fields.get("issuetype", {}).get("name"),
            status=fields.get("status", {}).get("name", ""),
            project_key=project.get("key") or issue["key"].rpartition("-")[0],
            components=[component["name"] for component in fields.get("components", [])],
            labels=fields.get("labels", []),
            reporter=_person(fields.get("reporter")),
            creator=_person(fields.get("creator")),
            service_desk=project.get("projectTypeKey") == "service_desk",
            attachments=[JiraAttachment.from_jira(each) for each in fields.get("attachment", [])],
        )


class JiraSearch(BaseModel):
    """Each issue is as Jira sent it: `id`, `key` and `fields`. `has_more` if the limit cut it short."""

    issues: list[Json]
    has_more: bool


class JiraComment(BaseModel):
    id: str
    author: JiraUser | None
    body: str
    internal: bool
    editor: JiraUser | None = None  # who last wrote its text

    @classmethod
    def from_jira(cls, comment: Json) -> Self:
        # Cloud says `jsdPublic`; Data Center has only the property, whose flag may be a string.
        flagged = any(
            each["key"] == "sd.public.comment" and each["value"].get("internal") in (True, "true")
            for each in comment.get("properties") or []
        )
        return cls(
            id=str(comment["id"]),
            author=_person(comment.get("author")),
            body=comment.get("body") or "",
            internal=flagged or comment.get("jsdPublic") is False or bool(comment.get("visibility")),
            editor=_person(comment.get("updateAuthor")),
        )


def _person(user: Json | None) -> JiraUser | None:
    """Anonymous and deleted users come without an id, or not at all."""
    return JiraUser.from_jira(user) if user and (user.get("accountId") or user.get("name")) else None
