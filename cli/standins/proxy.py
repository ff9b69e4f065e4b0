import httpx2

from cli.standins.server import Reply, Request, StandIn
from turnout.core.outside.http import authorities

_OF_ONE_HOP = ("host", "connection", "content-length", "transfer-encoding")


class Proxy(StandIn):
    """A proxy in front of a real server, so that calls to it can be recorded, refused or lost."""

    def __init__(self, target: str) -> None:
        super().__init__()
        self._http = httpx2.Client(base_url=target, timeout=60, trust_env=False, verify=authorities())

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._http.close()

    def serve(self, request: Request) -> Reply:
        headers = {name: value for name, value in request.headers.items() if name.lower() not in _OF_ONE_HOP}
        answer = self._http.request(
            request.method, request.path, params=request.query, headers=headers, content=request.body
        )
        kept = {
            name: value
            for name, value in answer.headers.items()
            if name not in (*_OF_ONE_HOP, "content-encoding")
        }
        return Reply(answer.status_code, headers=kept, chunks=[answer.content])
