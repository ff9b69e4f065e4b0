"""Extracts a site, a project or a repository from a pasted URL."""

import re

_ADDRESS = re.compile(
    r"(?:(?:https?|ssh)://[^/\s]+/|[\w.-]+@[\w.-]+:|[\w-]+[.:][\w.:-]+/(?=[^/]+/.))(?P<path>\S*)"
)
_REPOSITORY_PAGE = re.compile(
    r"(?P<site>.*?)/(?P<name>[^/]+/[^/]+?)"
    r"(?:\.git/?$|/(?:issues|pulls?|tree|blob|src|commits?|branches|actions|releases|settings|wiki"
    r"|blame|compare|labels|milestones?)(?:/|$))"
)
_ON_GITHUB = re.compile(r"(?:https?://)?(?:www\.)?github\.com/([^/]+/[^/]+)/")
_JIRA_PROJECT = re.compile(r"(?:/projects/|/browse/|[?&]projectKey=)([A-Z][A-Z0-9_]*)\b")


def repository_name(text: str) -> str:
    """owner/name out of a repository's page or its clone address. Other text is left as it is."""
    if not (address := _ADDRESS.fullmatch(text := text.strip())):
        return text
    if page := _ON_GITHUB.match(without_query(text)):  # which is served under no path
        return page[1].removesuffix(".git")
    path = "/" + without_query(address["path"])
    page = _REPOSITORY_PAGE.match(path)
    return page["name"] if page else "/".join(path.strip("/").split("/")[-2:])


def project_name(text: str) -> str:
    """The key out of a Jira board's or ticket's address, or else a repository's name."""
    if not _ADDRESS.fullmatch(text := text.strip()):
        return text
    if (found := _JIRA_PROJECT.search(text)) and not _ON_GITHUB.match(text):
        return found[1]
    return text if "/secure/" in text else repository_name(text)  # such a board's address may hold no key


def site_of_repository(url: str) -> str | None:
    """None unless it is surely a repository's page: a bare /owner/name could be the site's own folder."""
    parts = re.fullmatch(r"(https?://[^/]+)(.*)", without_query(url))
    page = parts and _REPOSITORY_PAGE.match(parts[2])
    return parts[1] + page["site"] if parts and page else None


def with_scheme(text: str) -> str:
    """A browser's address bar leaves https:// out."""
    text = text.strip()
    return f"https://{text}" if re.match(r"[\w-]+(\.[\w-]+)+(:\d+)?(/|$)", text) else text


def without_query(url: str) -> str:
    return re.split(r"[?#]", url, maxsplit=1)[0]
