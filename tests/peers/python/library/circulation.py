"""Tools for loans and fines."""

from collections import Counter
from datetime import date
from typing import Annotated, Literal

import anyio
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import CallToolResult, TextContent
from pydantic import BaseModel, Field

from library import store
from library.bugs import has_bug
from library.models import BookId, InputModel, Loan, LoanId, LoanStatus, MemberId

MAX_OPEN_LOANS = 20
DAMAGE_FEE_CENTS = {"good": 0, "worn": 0, "damaged": 800}
_checkout_lock = anyio.Semaphore(1)


class LoanPage(BaseModel):
    loans: list[Loan]
    total_count: int = Field(ge=0)
    next_offset: int | None


class Waiver(InputModel):
    percent: float = Field(ge=0, le=100, allow_inf_nan=False)
    reason: str | None = Field(default=None, max_length=200)


class FineQuote(BaseModel):
    loan_id: str
    overdue_days: int = Field(ge=0)
    amount_cents: int = Field(ge=0)


class Checkout(BaseModel):
    loans: list[Loan]


class ReturnReceipt(BaseModel):
    loan: Loan
    balance_cents: int = Field(ge=0)


async def list_loans(
    member_id: MemberId | None = None,
    status: LoanStatus | None = None,
    due_before: date | None = None,
    offset: Annotated[int, Field(ge=0)] = 0,
    limit: Annotated[int, Field(ge=1, le=100)] = 20,
) -> LoanPage:
    """List loans in order of creation."""
    if member_id is not None:
        store.require_member(member_id)
    matches = [
        loan
        for loan in store.loans.values()
        if member_id in (None, loan.member_id)
        and status in (None, store.get_loan_status(loan))
        and (due_before is None or loan.due_on < due_before)
    ]
    page = matches[offset : offset + limit]
    if has_bug("loans_dangling_book"):
        page = [
            loan.model_copy(update={"title": store.books[loan.book_id].title})
            for loan in page
        ]
    if has_bug("loans_empty_page"):
        has_more = page[-1].loan_id != matches[-1].loan_id
    else:
        has_more = offset + limit < len(matches)
    return LoanPage(
        loans=page,
        total_count=len(matches),
        next_offset=offset + limit if has_more else None,
    )


async def calculate_fine(
    loan_id: LoanId,
    as_of: Annotated[
        date | None, Field(description="Defaults to the business date.")
    ] = None,
    waiver: Waiver | None = None,
) -> Annotated[CallToolResult, FineQuote]:
    """Quote a loan's overdue fine without charging it."""
    loan = store.require_loan(loan_id)
    end_date = as_of or store.TODAY
    if loan.returned_at is not None:
        end_date = min(end_date, loan.returned_at.date())
    overdue_days = (end_date - loan.due_on).days
    if not has_bug("fine_negative_days"):
        overdue_days = max(overdue_days, 0)
    gross_quote = FineQuote(
        loan_id=loan_id,
        overdue_days=overdue_days,
        amount_cents=overdue_days * store.DAILY_FINE_CENTS,
    )
    quote = gross_quote.model_copy()
    if waiver is not None:
        quote.amount_cents = round(quote.amount_cents * (1 - waiver.percent / 100))
    text_quote = gross_quote if has_bug("fine_stale_text") else quote
    return CallToolResult(
        content=[TextContent(text=text_quote.model_dump_json())],
        structured_content=quote.model_dump(mode="json"),
    )


def create_loans(member_id: str, book_ids: list[str], loan_days: int) -> Checkout:
    """Validate every item of `book_ids`, then create the loans."""
    if store.require_member(member_id).suspended:
        raise ToolError(f"member_id {member_id!r} is suspended; see update_member.")
    open_count = sum(
        loan.member_id == member_id and loan.returned_at is None
        for loan in store.loans.values()
    )
    if open_count + len(book_ids) > MAX_OPEN_LOANS:
        raise ToolError(
            f"member_id {member_id!r} has {open_count} open loans; "
            f"the maximum is {MAX_OPEN_LOANS}."
        )
    for book_id, requested_count in Counter(book_ids).items():
        available_count = store.require_book(book_id).available_copies
        if requested_count > available_count:
            raise ToolError(
                f"book_id {book_id!r} has {available_count} available copies; "
                f"book_ids requests {requested_count}."
            )
    loans = []
    for book_id in book_ids:
        book = store.books[book_id]
        loans.append(store.create_loan(book, member_id, store.TODAY, loan_days))
        store.holds.pop((member_id, book_id), None)
    return Checkout(loans=loans)


async def checkout_books(
    member_id: MemberId,
    book_ids: Annotated[list[BookId], Field(min_length=1, max_length=5)],
    loan_days: Annotated[int, Field(ge=1, le=60)] = 21,
) -> Checkout:
    """Lend one copy per item of book_ids, atomically."""
    if has_bug("checkout_lock_leak"):
        await _checkout_lock.acquire()
        checkout = create_loans(member_id, book_ids, loan_days)
        _checkout_lock.release()
        return checkout
    async with _checkout_lock:
        return create_loans(member_id, book_ids, loan_days)


async def return_book(
    loan_id: LoanId, condition: Literal["good", "worn", "damaged"] = "good"
) -> ReturnReceipt:
    """Close a loan and charge its fees. A closed loan is left unchanged."""
    loan = store.require_loan(loan_id)
    member = store.members[loan.member_id]
    is_open = loan.returned_at is None
    if is_open:
        loan.returned_at = store.NOW
        if has_bug("return_naive_timestamp"):
            loan.returned_at = store.NOW.replace(tzinfo=None)
        store.books[loan.book_id].available_copies += 1
    if is_open or has_bug("return_charges_twice"):
        overdue_days = max((store.TODAY - loan.due_on).days, 0)
        member.balance_cents += overdue_days * store.DAILY_FINE_CENTS
        member.balance_cents += DAMAGE_FEE_CENTS[condition]
    return ReturnReceipt(loan=loan, balance_cents=member.balance_cents)
