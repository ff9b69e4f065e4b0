from uuid import UUID

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from turnout.core.db.base import Owned


class ModelCall(Owned):
    __tablename__ = "model_calls"
    __table_args__ = (Index(None, "workspace_id", "created_at"),)
    noun = "model call"

    id: Mapped[int] = mapped_column(primary_key=True)
    purpose: Mapped[str]
    model: Mapped[str]
    request_id: Mapped[UUID | None] = mapped_column(index=True)
    run_id: Mapped[int | None] = mapped_column(index=True)
    revision: Mapped[int | None]
    agent_id: Mapped[int | None]
    input_tokens: Mapped[int]
    output_tokens: Mapped[int]
    cost_usd: Mapped[float | None]  # None: the price table does not know the model
