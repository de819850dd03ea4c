"""Argument types and records shared by the tools."""

from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

BookId = Annotated[str, Field(pattern=r"^BK-[0-9]{4,8}$", examples=["BK-0001"])]
MemberId = Annotated[str, Field(pattern=r"^MB-[0-9]{4,8}$", examples=["MB-0001"])]
LoanId = Annotated[str, Field(pattern=r"^LN-[0-9]{4,8}$", examples=["LN-0001"])]
Isbn = Annotated[str, Field(pattern=r"^97[89][0-9]{10}$", examples=["9780000000019"])]
Name = Annotated[str, Field(min_length=1, max_length=120)]
Tag = Annotated[str, Field(min_length=1, max_length=30)]
Year = Annotated[int, Field(ge=1450, le=2100)]
Branch = Literal["central", "harbor", "hillside"]
LoanStatus = Literal["active", "overdue", "returned"]


class Genre(StrEnum):
    FICTION = "fiction"
    HISTORY = "history"
    SCIENCE = "science"
    COMPUTING = "computing"
    POETRY = "poetry"
    TRAVEL = "travel"


class InputModel(BaseModel):
    """Base class of nested arguments; rejects unknown properties."""

    model_config = ConfigDict(extra="forbid")


class Book(BaseModel):
    book_id: str
    isbn: str | None
    title: str
    authors: list[str]
    genre: Genre
    year: int | None
    summary: str = ""
    copies: dict[str, int] = Field(description="Copies owned, by branch.")
    available_copies: int = Field(ge=0)


class Member(BaseModel):
    member_id: str
    name: str
    email: str
    tags: list[str]
    suspended: bool = False
    balance_cents: int = Field(default=0, ge=0)


class Loan(BaseModel):
    loan_id: str
    book_id: str
    member_id: str
    title: str
    borrowed_on: date
    due_on: date
    returned_at: datetime | None = None


class Hold(BaseModel):
    member_id: str
    book_id: str
    branch: Branch
    expires_on: date
