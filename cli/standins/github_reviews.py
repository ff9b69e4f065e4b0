"""Reviews and their threads on the GitHub stand-in, by REST and by GraphQL."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from itertools import count

from cli.standins.github_answers import Answers, InlineComment, Json, Pull, Review, error, identity
from cli.standins.github_git import BareRepository
from cli.standins.github_pulls import Pulls, invalid
from cli.standins.github_webhooks import Webhooks
from cli.standins.server import Reply, Request


class Reviews:
    def __init__(
        self,
        answers: Answers,
        git: BareRepository,
        pulls: Pulls,
        webhooks: Webhooks,
        lock: AbstractContextManager[object],
    ) -> None:
        self._answers = answers
        self._git = git
        self._pulls = pulls
        self._webhooks = webhooks
        self._lock = lock
        # They start where the comments' ids do, since nothing promises that the kinds' ids differ.
        self._review_ids, self._comment_ids = count(2**40), count(2**40)

    def add(
        self,
        pull: Pull,
        state: str,
        body: str = "",
        inline: Iterable[tuple[str, int | None, str]] = (),
        *,
        by: str | None,
        thread: InlineComment | None = None,
    ) -> Review:
        """`inline` holds paths, lines and texts. The author None is a deleted account."""
        with self._lock:
            self._pulls.follow_branches()
            review = Review(next(self._review_ids), by, body, state=state, commit=pull.head_commit)
            comments = [
                InlineComment(
                    next(self._comment_ids),
                    by,
                    text,
                    review=review,
                    path=path,
                    line=line,
                    hunk=thread.hunk if thread else self._hunk(pull.head_commit, path, line),
                    first=thread,
                )
                for path, line, text in inline
            ]
            pull.reviews.append(review)
            pull.inline += comments
            if state != "PENDING":
                pull.requested_reviewers = [each for each in pull.requested_reviewers if each != by]
                self._announce(pull, review, comments)
            return review

    def reply(self, pull: Pull, first: InlineComment, body: str, *, by: str) -> InlineComment:
        """GitHub wraps a reply in a review without text."""
        with self._lock:
            self.add(pull, "COMMENTED", inline=[(first.path, first.line, body)], by=by, thread=first)
            return pull.inline[-1]

    def serve(self, request: Request, pull: Pull, rest: list[str], caller: str) -> Reply:
        def is_seen(review: Review) -> bool:
            return review.state != "PENDING" or review.author == caller

        match request.method, rest:
            case "GET", ["reviews"]:
                reviews = list(filter(is_seen, pull.reviews))
                return self._answers.page(request, reviews, lambda each: self._review(pull, each))
            case "GET", ["comments"]:
                comments = [each for each in pull.inline if is_seen(each.review)]
                return self._answers.page(request, comments, lambda each: self._comment(pull, each))
            case "POST", ["comments", comment_id, "replies"]:
                return self._serve_reply(request.json["body"], pull, int(comment_id), caller)
        return error(404, "Not Found")

    def threads(self, pull: Pull, after: str | None) -> Json:
        """A page of GraphQL's `reviewThreads`."""
        firsts = [each for each in pull.inline if not each.first and each.review.state != "PENDING"]
        start = int(after or 0)
        return {
            "nodes": [
                {"isResolved": each.is_resolved, "comments": {"nodes": [{"fullDatabaseId": str(each.id)}]}}
                for each in firsts[start : start + 100]
            ],
            "pageInfo": {"hasNextPage": len(firsts) > start + 100, "endCursor": str(start + 100)},
        }

    def _serve_reply(self, body: str, pull: Pull, comment_id: int, caller: str) -> Reply:
        first = next((each for each in pull.inline if each.id == comment_id), None)
        if not first:
            return error(404, "Parent comment not found")
        if first.first:
            return invalid(code="custom", message="Replies to replies are not supported")
        if any((each.state, each.author) == ("PENDING", caller) for each in pull.reviews):
            return invalid(code="custom", message="user_id can only have one pending review per pull request")
        return Reply(201, self._comment(pull, self.reply(pull, first, body, by=caller)))

    def _announce(self, pull: Pull, review: Review, comments: list[InlineComment]) -> None:
        if not self._webhooks.hooks:
            return
        about, by = self._pulls.shown(pull), review.author
        shown = self._review(pull, review) | {"state": review.state.lower()}
        self._webhooks.announce(
            "pull_request_review", by, action="submitted", review=shown, pull_request=about
        )
        for each in comments:
            shown = self._comment(pull, each)
            self._webhooks.announce(
                "pull_request_review_comment", by, action="created", comment=shown, pull_request=about
            )

    def _hunk(self, commit: str, path: str, line: int | None) -> str:
        """The line and the three before it."""
        start = max((line or 0) - 4, 0)
        lines = self._git.lines(commit, path)[start : line or 0]
        span = f"{start + 1},{len(lines)}"
        return "\n".join([f"@@ -{span} +{span} @@", *(f" {each}" for each in lines)]) if lines else ""

    def _common(self, pull: Pull, post: Review | InlineComment, anchor: str) -> Json:
        url, page = self._pulls.addresses(pull)
        return {
            **identity(post.id, f"{url}/comments/{post.id}", f"{page}#{anchor}{post.id}"),
            "_links": {name: {"href": url} for name in ("self", "html", "pull_request")},
            "user": post.author and self._answers.account(post.author),
            "body": post.body,
            "pull_request_url": url,
            "author_association": "CONTRIBUTOR",
        }

    def _review(self, pull: Pull, review: Review) -> Json:
        return {
            **self._common(pull, review, "pullrequestreview-"),
            **({} if review.state == "PENDING" else {"submitted_at": review.created_at}),
            "state": review.state,
            "commit_id": review.commit,
        }

    def _comment(self, pull: Pull, comment: InlineComment) -> Json:
        first = comment.first or comment
        is_outdated = first.review.commit != pull.head_commit and first.hunk != self._hunk(
            pull.head_commit, first.path, first.line
        )
        return {
            **self._common(pull, comment, "discussion_r"),
            **({"in_reply_to_id": first.id} if comment.first else {}),
            "pull_request_review_id": comment.review.id,
            "path": comment.path,
            "diff_hunk": comment.hunk,
            "commit_id": first.review.commit if is_outdated else pull.head_commit,
            "original_commit_id": first.review.commit,
            "line": None if is_outdated else comment.line or 1,
            "original_line": comment.line or 1,
            "side": "RIGHT",
            "subject_type": "line" if comment.line else "file",
            "created_at": comment.created_at,
            "updated_at": comment.created_at,
        }
