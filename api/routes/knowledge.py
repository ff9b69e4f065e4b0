from fastapi import APIRouter

from api.dependencies import App, Paged, PathId, Who
from turnout.core.db.paging import Page
from turnout.knowledge.code_search import CodeMatches, CodeQuery
from turnout.knowledge.databases import DatabaseAnswer, DatabaseList, DatabaseQuestion
from turnout.knowledge.memory import Cleared, MemoryQuery, MemoryStats, MemoryView, NewMemory, Recalled

router = APIRouter(prefix="/api", tags=["Memory, code and databases"])


@router.post("/memories", status_code=201)
async def store_memory(app: App, caller: Who, new: NewMemory) -> MemoryView:
    return await app.memories.store(caller, new)


@router.get("/memories")
async def list_memories(app: App, caller: Who, paging: Paged) -> Page[MemoryView]:
    return await app.memories.page(caller, paging)


@router.post("/memories/search")
async def search_memories(app: App, caller: Who, wanted: MemoryQuery) -> Recalled:
    return await app.memories.search(caller, wanted)


@router.get("/memories/stats")
async def memory_stats(app: App, caller: Who) -> MemoryStats:
    return await app.memories.stats(caller)


@router.post("/memories/clear")
async def clear_memories(app: App, caller: Who) -> Cleared:
    return await app.memories.clear(caller)


@router.delete("/memories/{id}", status_code=204)
async def delete_memory(app: App, caller: Who, id: PathId) -> None:
    await app.memories.delete(caller, id)


@router.post("/code/search")
async def search_code(app: App, caller: Who, wanted: CodeQuery) -> CodeMatches:
    return await app.code_search.find(caller, wanted)


@router.get("/databases")
async def list_databases(app: App, caller: Who) -> DatabaseList:
    return await app.databases.all(caller)


@router.post("/databases/query")
async def query_database(app: App, caller: Who, asked: DatabaseQuestion) -> DatabaseAnswer:
    return await app.databases.ask(caller, asked)
