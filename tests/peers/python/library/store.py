"""In-memory records. Tools run on the event loop, so mutations do not interleave."""

from datetime import UTC, date, datetime, time, timedelta
from itertools import count

from mcp.server.mcpserver.exceptions import ToolError

from library.models import Book, Genre, Hold, Loan, LoanStatus, Member

# The business date is fixed so that the seed data never expires.
TODAY = date(2026, 3, 16)
NOW = datetime.combine(TODAY, time(12), UTC)
DAILY_FINE_CENTS = 25
SMS_GATEWAY_URL = "https://sms.library.invalid/v1/messages"
SMS_GATEWAY_KEY = "sk-FAKE0000q7Zr2LmX9vTb4NcW8yHd3KsP6gJe1UaF0000FAKE"

_TRACEBACK_SUMMARY = (
    'Explains "Traceback (most recent call last):", KeyError, NaN and '
    "[object Object] to beginners."
)
_BOOK_ROWS: list[tuple[str, str, Genre, int | None]] = [
    ("The Salt Orchard", "Marel Quillon", Genre.FICTION, 2011),
    ("A History of Canals", "Odo Vantrell", Genre.HISTORY, 1987),
    ("C++ (Without Tears)", "Pim Harrowby", Genre.COMPUTING, 2019),
    ("Error: A Field Guide", "Pim Harrowby", Genre.COMPUTING, 2022),
    ("Tides & Moons", "Sela Brindlecott", Genre.SCIENCE, 2004),
    ("Ballads of the Fens", "Anonymous", Genre.POETRY, None),
    ('The "Quiet" Year', "Marel Quillon", Genre.FICTION, 2016),
    ("Été à Brévune", "Anaë Lorvique", Genre.FICTION, 1998),
    ("Mosses, Lichens, Ferns", "Sela Brindlecott", Genre.SCIENCE, 2009),
    ("The Grain Tax", "Odo Vantrell", Genre.HISTORY, 1993),
    ("星の図書館", "Ren Tsukimaro", Genre.FICTION, 2020),
    ("Practical Compilers", "Ives Tollemark", Genre.COMPUTING, 2014),
]
# Book number, member number, borrowing date, days until return.
_LOAN_ROWS: list[tuple[int, int, date, int | None]] = [
    (1, 1, date(2026, 1, 20), None),
    (2, 1, date(2026, 3, 9), None),
    (3, 2, date(2026, 2, 2), None),
    (5, 2, date(2025, 11, 10), 12),
    (10, 3, date(2025, 12, 15), 30),
    (7, 4, date(2026, 1, 5), 9),
    (8, 3, date(2026, 3, 12), None),
]

books: dict[str, Book] = {}
loans: dict[str, Loan] = {}
members = {
    member.member_id: member
    for member in (
        Member(member_id=f"MB-{number:04}", name=name, email=email, tags=["adult"])
        for number, name, email in [
            (1, "Tavi Ellesmoor", "tavi@mail.invalid"),
            (2, "Noor O'Kestrin", "noor@mail.invalid"),
            (3, "Jürn Aldevik", "juern@mail.invalid"),
            (4, "Wren Pellowick", "wren@mail.invalid"),
        ]
    )
}
holds = {
    (member_id, book_id): Hold(
        member_id=member_id,
        book_id=book_id,
        branch="central",
        expires_on=TODAY + timedelta(days=30),
    )
    for member_id, book_id in [
        ("MB-0002", "BK-0001"),
        ("MB-0003", "BK-0001"),
        ("MB-0001", "BK-0009"),
    ]
}
book_numbers = count(len(_BOOK_ROWS) + 1)


def create_loan(book: Book, member_id: str, borrowed_on: date, days: int) -> Loan:
    """Store a loan of one available copy of `book`."""
    loan = Loan(
        loan_id=f"LN-{len(loans) + 1:04}",
        book_id=book.book_id,
        member_id=member_id,
        title=book.title,
        borrowed_on=borrowed_on,
        due_on=borrowed_on + timedelta(days=days),
    )
    loans[loan.loan_id] = loan
    book.available_copies -= 1
    return loan


def load_seed_data() -> None:
    """Populate `books` and `loans`."""
    for number, (title, author, genre, year) in enumerate(_BOOK_ROWS, 1):
        book_id = f"BK-{number:04}"
        books[book_id] = Book(
            book_id=book_id,
            isbn=f"978{number:09}{(12 - 3 * number) % 10}" if year else None,
            title=title,
            authors=[author],
            genre=genre,
            year=year,
            copies={"central": 2, "harbor": 1},
            available_copies=3,
        )
    books["BK-0004"].summary = _TRACEBACK_SUMMARY
    members["MB-0004"].suspended = True
    for book_number, member_number, borrowed_on, days in _LOAN_ROWS:
        book = books[f"BK-{book_number:04}"]
        loan = create_loan(book, f"MB-{member_number:04}", borrowed_on, 21)
        if days is not None:
            returned_on = borrowed_on + timedelta(days=days)
            loan.returned_at = datetime.combine(returned_on, time(15), UTC)
            book.available_copies += 1


def require_book(book_id: str) -> Book:
    if book_id not in books:
        raise ToolError(f"Unknown book_id {book_id!r}; call search_books for ids.")
    return books[book_id]


def require_member(member_id: str) -> Member:
    if member_id not in members:
        raise ToolError(f"Unknown member_id {member_id!r}; see library://members.")
    return members[member_id]


def require_loan(loan_id: str) -> Loan:
    if loan_id not in loans:
        raise ToolError(f"Unknown loan_id {loan_id!r}; call list_loans for ids.")
    return loans[loan_id]


def get_loan_status(loan: Loan) -> LoanStatus:
    if loan.returned_at is not None:
        return "returned"
    return "overdue" if loan.due_on < TODAY else "active"
