"""Actions for documents, code, databases and memory."""

from pydantic import Field

from turnout.actions.registry import Actor, App, Listing, Nothing, action
from turnout.actions.tools import DESTRUCTIVE, READ, WRITE
from turnout.core.fields import Id, Input, Prose, checked
from turnout.knowledge.code_search import CodeQuery
from turnout.knowledge.databases import DatabaseQuestion
from turnout.knowledge.documents import TextUpload
from turnout.knowledge.memory import MemoryQuery, NewMemory
from turnout.knowledge.search import DocumentQuery
from turnout.knowledge.writing import Draft


class Meaning(Input):
    query: Prose
    limit: int = Field(5, ge=1, le=50)


class OneDocument(Input):
    document_id: Id = Field(description="An id from list_documents.")


@action(
    READ,
    examples=[
        "what does the handbook say about leave?",
        "find information on our release process",
        "look up the policy on remote work",
        "how do I get reimbursed for travel?",
        "is there a guide or runbook for this",
        "what are the company's rules on sick days and benefits",
        "what are employees entitled to?",
        "can I claim this as an expense",
        "search the documentation",
        "does any document describe how we do this",
    ],
)
async def search_knowledge(app: App, caller: Actor, args: DocumentQuery) -> object:
    """Find information in the team's documents: handbooks, policies, guides and notes. Gives passages
    to cite."""
    return await app.document_search.find(caller, args)


@action(
    READ,
    examples=[
        "search by meaning, not by keyword",
        "find text that is similar to this",
        "which passages are related to this idea",
    ],
)
async def semantic_search(app: App, caller: Actor, args: Meaning) -> object:
    """Find passages of the documents by similarity of meaning alone, whatever words they use."""
    return await app.document_search.find(caller, checked(DocumentQuery, **dict(args), mode="semantic"))


@action(
    READ,
    examples=[
        "explain how the codebase is organised",
        "find the function that sends emails",
        "who calls this method?",
        "where in the source code is login handled",
        "which module contains the UserService class",
        "look through the repository's code for this identifier",
        "show me the implementation of the payment client",
        "grep for a string in the code",
    ],
)
async def search_codebase(app: App, caller: Actor, args: CodeQuery) -> object:
    """Search the source code of the connected repositories for files, functions, classes and their uses."""
    return await app.code_search.find(caller, args)


@action(
    READ,
    examples=[
        "how many orders were placed last week?",
        "total sales by region",
        "query the users table",
        "which customers have unpaid balances",
        "average order value per month",
        "write a SQL query for the number of active accounts",
        "what were our earnings and profit last year",
    ],
)
async def query_database(app: App, caller: Actor, args: DatabaseQuestion) -> object:
    """Answer a question about business data with read-only SQL on a connected database. Show the person
    the SQL with the answer."""
    return await app.databases.ask(caller, args, caller.account)


@action(
    READ,
    examples=[
        "list my documents",
        "what files have been uploaded?",
        "show the document library",
        "what is in our knowledge base",
    ],
)
async def list_documents(app: App, caller: Actor, args: Listing) -> object:
    """List the documents and files in the knowledge base."""
    return await app.documents.page(caller, args.paging)


@action(
    WRITE,
    examples=[
        "upload this document",
        "add this text to the knowledge base",
        "import these notes and index them",
        "here is a new policy, put it with our docs",
        "save this file so it is searchable",
    ],
)
async def upload_document(app: App, caller: Actor, args: TextUpload) -> object:
    """Save text, Markdown or HTML to the knowledge base, where it can be searched."""
    return await app.documents.upload(caller, args)


@action(
    WRITE,
    examples=[
        "write a report on this",
        "create a document that I can download",
        "make a summary file to share",
        "draft a proposal and export it",
    ],
)
async def generate_document(app: App, caller: Actor, args: Draft) -> object:
    """Write a new document, such as a report or a memo, to download. Give the person its link."""
    return await app.documents.generate(caller, args)


async def _document(app: App, caller: Actor, args: OneDocument) -> str:
    document = await app.documents.get(caller, args.document_id)
    earlier = ", with its earlier versions" if document.version > 1 and not document.replaced_by else ""
    return f"Delete the document {document.name} (id {document.id}){earlier}"


@action(
    DESTRUCTIVE,
    target=_document,
    examples=[
        "delete this document",
        "get rid of an outdated file",
        "take that PDF out of the library",
        "this doc is wrong, discard it",
    ],
)
async def delete_document(app: App, caller: Actor, args: OneDocument) -> object:
    """Remove a document from the knowledge base."""
    return await app.documents.delete(caller, args.document_id)


@action(
    READ,
    examples=[
        "what do you remember about my preferences?",
        "recall what I mentioned earlier",
        "did I ever tell you my favourite language",
        "what was it I said about my schedule?",
    ],
)
async def recall_memory(app: App, caller: Actor, args: MemoryQuery) -> object:
    """Recall facts and preferences that this person asked to have remembered."""
    return await app.memories.search(caller, args)


@action(
    WRITE,
    examples=[
        "remember that I prefer Python",
        "make a note that I work from Berlin",
        "save this fact about me for later",
        "from now on, call me Sam",
        "don't forget that my project is Atlas",
        "memorise this",
        "keep this in mind: I am vegetarian",
        "put this in your memory",
    ],
)
async def store_memory(app: App, caller: Actor, args: NewMemory) -> object:
    """Remember a fact or a preference of this person for later conversations."""
    return await app.memories.store(caller, args)


@action(
    READ,
    examples=[
        "show my memory statistics",
        "how many memories do I have?",
        "how much have you stored about me",
    ],
)
async def get_memory_stats(app: App, caller: Actor, args: Nothing) -> object:
    """Count the memories that are stored for this person."""
    return await app.memories.stats(caller)


async def _memories(app: App, caller: Actor, args: Nothing) -> str:
    return "Delete everything that is remembered about you"


@action(
    DESTRUCTIVE,
    target=_memories,
    examples=["clear my memory", "delete all that you know about me", "forget it all and start fresh"],
)
async def clear_memory(app: App, caller: Actor, args: Nothing) -> object:
    """Erase all of this person's memories."""
    return await app.memories.clear(caller)
