from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from api.dependencies import App, Paged, PathId, Who
from turnout.core.db.paging import Page
from turnout.core.errors import Invalid
from turnout.core.fields import checked
from turnout.knowledge.documents import DocumentView, PassageView, TextUpload, Upload
from turnout.knowledge.reading import MAX_FILE_BYTES
from turnout.knowledge.search import Citations, DocumentQuery
from turnout.knowledge.writing import Draft

router = APIRouter(prefix="/api/documents", tags=["Documents"])

UPLOAD_LIMITS = {router.prefix: MAX_FILE_BYTES}

_MEDIA_TYPES = {
    "text": "text/plain",
    "markdown": "text/markdown",
    "html": "text/html",
    "pdf": "application/pdf",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}
_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE, "name": {"type": "string"}}, "required": ["file"]}
_UPLOAD = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}}


@router.post("", status_code=201, openapi_extra=_UPLOAD)
async def upload_document(app: App, caller: Who, request: Request) -> DocumentView:
    """A text, Markdown, HTML, PDF or Word file of up to 25 MiB. Under a name in use, it is a new version."""
    # Read here and not as a parameter, so that only a known caller gets to send this much.
    async with request.form(max_files=1, max_fields=10) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise Invalid(
                "Send a multipart form with the file in the field `file`, as `curl -F file=@handbook.pdf` "
                "does, or send JSON to /api/documents/text."
            )
        new = checked(Upload, name=form.get("name") or file.filename, content=await file.read())
    return await app.documents.upload(caller, new)


@router.post("/text", status_code=201)
async def upload_text(app: App, caller: Who, new: TextUpload) -> DocumentView:
    return await app.documents.upload(caller, new)


@router.post("/generate", status_code=201)
async def generate_document(app: App, caller: Who, draft: Draft) -> DocumentView:
    return await app.documents.generate(caller, draft)


@router.post("/search")
async def search_documents(app: App, caller: Who, wanted: DocumentQuery) -> Citations:
    return await app.document_search.find(caller, wanted)


@router.get("")
async def list_documents(app: App, caller: Who, paging: Paged) -> Page[DocumentView]:
    return await app.documents.page(caller, paging)


@router.get("/{id}")
async def show_document(app: App, caller: Who, id: PathId) -> DocumentView:
    return await app.documents.get(caller, id)


@router.get("/{id}/versions")
async def list_versions(app: App, caller: Who, id: PathId, paging: Paged) -> Page[DocumentView]:
    return await app.documents.versions(caller, id, paging)


@router.get("/{id}/passages")
async def list_passages(app: App, caller: Who, id: PathId, paging: Paged) -> Page[PassageView]:
    return await app.documents.passages(caller, id, paging)


@router.get(
    "/{id}/download",
    response_class=Response,
    responses={200: {"content": {each: {"schema": _FILE} for each in _MEDIA_TYPES.values()}}},
)
async def download_document(app: App, caller: Who, id: PathId) -> Response:
    file = await app.documents.download(caller, id)
    headers = {
        "Content-Type": _MEDIA_TYPES[file.format],
        # An uploaded page must never run as one of Turnout's own.
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Security-Policy": "sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(file.content, headers=headers)


@router.delete("/{id}", status_code=204)
async def delete_document(app: App, caller: Who, id: PathId) -> None:
    await app.documents.delete(caller, id)
