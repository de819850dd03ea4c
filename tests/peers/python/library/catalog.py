"""Tools that read and modify the catalog."""

import base64
import re
from typing import Annotated, Literal

from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import CallToolResult, ResourceLink, TextContent
from pydantic import BaseModel, Field

from library import store
from library.bugs import has_bug
from library.models import Book, BookId, Branch, Genre, InputModel, Isbn, Name, Year


class YearRange(InputModel):
    earliest: Year | None = None
    latest: Year | None = None


class SearchPage(BaseModel):
    books: list[Book]
    total_count: int = Field(ge=0)
    next_cursor: str | None


class BookDetails(BaseModel):
    book: Book
    hold_count: int = Field(ge=0)
    next_member_id: str | None


class Holding(InputModel):
    branch: Branch
    copy_count: int = Field(default=1, ge=1, le=50)


class Removal(BaseModel):
    book_id: str
    removed: bool
    cancelled_hold_count: int = Field(
        ge=0,
        serialization_alias=(
            "cancelledHoldCount" if has_bug("remove_output_alias") else None
        ),
    )


def decode_cursor(cursor: str) -> int:
    if has_bug("search_cursor_unchecked"):
        return int(base64.urlsafe_b64decode(cursor))
    try:
        digits = base64.b64decode(cursor, validate=True)
    except ValueError:
        digits = b""
    if not digits.isdigit():
        raise ToolError("Invalid cursor; pass next_cursor from the previous page.")
    return int(digits)


def matches_years(book: Book, years: YearRange) -> bool:
    if book.year is None:
        return years.earliest is None and years.latest is None
    return (years.earliest or book.year) <= book.year <= (years.latest or book.year)


async def search_books(
    query: Annotated[
        str, Field(max_length=200, description="Substring of the title or an author.")
    ] = "",
    genre: Genre | None = None,
    years: YearRange | None = None,
    sort_by: Literal["title", "author", "year"] = "title",
    limit: Annotated[int, Field(ge=1, le=50)] = 5,
    cursor: Annotated[
        str | None,
        Field(max_length=64, description="next_cursor of the previous page."),
    ] = None,
) -> SearchPage:
    """Search the catalog, one page at a time."""
    if years and years.earliest and years.latest and years.earliest > years.latest:
        raise ToolError("years.earliest must not be greater than years.latest.")
    expression = query if has_bug("search_regex_unescaped") else re.escape(query)
    pattern = re.compile(expression, re.IGNORECASE)
    matches = [
        book
        for book in store.books.values()
        if any(pattern.search(text) for text in [book.title, *book.authors])
        and genre in (None, book.genre)
        and (years is None or matches_years(book, years))
    ]
    if sort_by == "title":
        matches.sort(key=lambda book: book.title.casefold())
    elif sort_by == "author":
        matches.sort(key=lambda book: book.authors)
    elif has_bug("search_sort_null_year"):
        matches.sort(key=lambda book: (book.year, book.title))
    else:
        matches.sort(key=lambda book: (book.year or 0, book.title))
    offset = decode_cursor(cursor) if cursor else 0
    page = matches[offset : offset + limit]
    next_offset = len(page) if has_bug("search_cursor_repeats") else offset + limit
    next_cursor = base64.b64encode(str(next_offset).encode()).decode()
    return SearchPage(
        books=page,
        total_count=len(matches),
        next_cursor=next_cursor if offset + limit < len(matches) else None,
    )


async def get_book(
    book_id: BookId | None = None, isbn: Isbn | None = None
) -> Annotated[CallToolResult, BookDetails]:
    """Get a book and its hold queue. Pass exactly one of book_id and isbn."""
    if book_id is not None and isbn is None:
        book = store.require_book(book_id)
    elif isbn is not None and book_id is None:
        matches = [book for book in store.books.values() if book.isbn == isbn]
        if not matches and not has_bug("book_unknown_isbn"):
            raise ToolError(f"No book has isbn {isbn!r}; call search_books.")
        book = matches[0]
    else:
        raise ToolError("Pass exactly one of book_id and isbn.")
    queue = [key for key, hold in store.holds.items() if hold.book_id == book.book_id]
    get_hold = store.holds.pop if has_bug("book_consumes_hold") else store.holds.get
    next_hold = get_hold(queue[0]) if queue else None
    details = BookDetails(
        book=book,
        hold_count=len(queue),
        next_member_id=next_hold.member_id if next_hold else None,
    )
    link_id = (isbn or book_id) if has_bug("book_broken_link") else book.book_id
    return CallToolResult(
        content=[
            TextContent(text=details.model_dump_json()),
            ResourceLink(
                name=book.book_id,
                uri=f"library://books/{link_id}",
                mime_type="application/json",
            ),
        ],
        structured_content=details.model_dump(mode="json"),
    )


async def add_book(
    title: Name,
    authors: Annotated[list[Name], Field(min_length=1, max_length=10)],
    genre: Genre,
    isbn: Isbn | None = None,
    year: Year | None = None,
    summary: Annotated[str, Field(max_length=2000)] = "",
    holdings: Annotated[
        list[Holding] | None,
        Field(max_length=3, description="Defaults to one copy at the central branch."),
    ] = None,
) -> Book:
    """Add a catalog record. Every call creates a new book_id."""
    if isbn and any(book.isbn == isbn for book in store.books.values()):
        raise ToolError(f"A book with isbn {isbn!r} already exists.")
    number = next(store.book_numbers)
    if has_bug("add_reuses_id"):
        number = len(store.books) + 1
    book = Book(
        book_id=f"BK-{number:04}",
        isbn=isbn,
        title=title,
        authors=authors,
        genre=genre,
        year=year,
        summary=summary,
        copies={},
        available_copies=0,
    )
    if has_bug("add_partial_write"):
        store.books[book.book_id] = book
    for holding in holdings or [Holding(branch="central")]:
        if holding.branch in book.copies:
            raise ToolError(f"holdings lists branch {holding.branch!r} more than once.")
        book.copies[holding.branch] = holding.copy_count
        book.available_copies += holding.copy_count
    store.books[book.book_id] = book
    return book


async def remove_book(book_id: BookId, dry_run: bool = False) -> Removal:
    """Delete a book that is not on loan and cancel its holds."""
    store.require_book(book_id)
    if any(
        loan.book_id == book_id and loan.returned_at is None
        for loan in store.loans.values()
    ):
        raise ToolError(f"book_id {book_id!r} is on loan; call return_book first.")
    hold_count = sum(hold.book_id == book_id for hold in store.holds.values())
    if not dry_run:
        keys = store.holds if has_bug("remove_mutates_iterator") else list(store.holds)
        for key in keys:
            if store.holds[key].book_id == book_id:
                del store.holds[key]
        del store.books[book_id]
    return Removal(
        book_id=book_id, removed=not dry_run, cancelled_hold_count=hold_count
    )
