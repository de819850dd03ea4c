"""Tools for circulation statistics and pickup scheduling."""

import calendar
import math
import traceback
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

from library import store
from library.bugs import has_bug
from library.models import Branch

MAX_REPORT_MONTHS = 120
# Opening and closing hours in UTC; every branch is closed on Sundays.
OPENING_HOURS = {"central": (9, 19), "harbor": (10, 16), "hillside": (13, 17)}
DEFAULT_SLOT_MINUTES = 10 if has_bug("slots_invalid_default") else 30


class MonthRow(BaseModel):
    first_date: date
    last_date: date
    loan_count: int = Field(ge=0)


class CirculationReport(BaseModel):
    report_id: UUID
    generated_at: datetime
    months: list[MonthRow]
    average_loan_days: float = Field(description="0 if no loan has been returned.")


class PickupSlots(BaseModel):
    branch: Branch
    start_times: list[datetime]


def get_month_end(year: int, month: int) -> date:
    if has_bug("report_december_rollover"):
        return date(year, month + 1, 1) - timedelta(days=1)
    return date(year, month, calendar.monthrange(year, month)[1])


async def get_circulation_report(
    start_date: Annotated[date, Field(examples=["2026-01-01"])],
    end_date: Annotated[date, Field(examples=["2026-03-31"])],
    context: Context,
) -> CirculationReport:
    """Count loans by month over an inclusive range of at most 120 months."""
    if start_date > end_date:
        raise ToolError(f"start_date {start_date} is after end_date {end_date}.")
    month_indexes = range(
        start_date.year * 12 + start_date.month - 1,
        end_date.year * 12 + end_date.month,
    )
    if len(month_indexes) > MAX_REPORT_MONTHS:
        raise ToolError(
            f"start_date to end_date spans {len(month_indexes)} months; "
            f"the maximum is {MAX_REPORT_MONTHS}."
        )
    loans = [
        loan
        for loan in store.loans.values()
        if start_date <= loan.borrowed_on <= end_date
    ]
    rows = []
    for row_number, month_index in enumerate(month_indexes, 1):
        year, month = month_index // 12, month_index % 12 + 1
        first_date = max(start_date, date(year, month, 1))
        last_date = min(end_date, get_month_end(year, month))
        loan_count = sum(first_date <= loan.borrowed_on <= last_date for loan in loans)
        rows.append(
            MonthRow(first_date=first_date, last_date=last_date, loan_count=loan_count)
        )
        progress = month if has_bug("report_progress_decreases") else row_number
        await context.report_progress(progress, len(month_indexes))
    durations = [
        (loan.returned_at.date() - loan.borrowed_on).days
        for loan in loans
        if loan.returned_at is not None
    ]
    empty_average = math.nan if has_bug("report_nan_average") else 0.0
    average = sum(durations) / len(durations) if durations else empty_average
    return CirculationReport(
        report_id=uuid4(),
        generated_at=datetime.now(UTC),
        months=rows,
        average_loan_days=average,
    )


def load_timezone(timezone: str) -> ZoneInfo:
    try:
        return ZoneInfo(timezone)
    except (KeyError, ValueError, OSError, TypeError, ImportError) as error:
        if has_bug("slots_leaks_traceback"):
            raise ToolError(f"Invalid timezone: {traceback.format_exc()}") from error
        raise ToolError(
            f"Unknown timezone {timezone!r}; use an IANA name such as 'Europe/Oslo'."
        ) from error


async def list_pickup_slots(
    branch: Branch,
    pickup_date: Annotated[date, Field(examples=["2026-03-17"])],
    timezone: Annotated[
        str | None,
        Field(
            min_length=1,
            max_length=64,
            description="IANA time zone of the results; defaults to UTC.",
            examples=["Europe/Oslo"],
        ),
    ] = None,
    slot_minutes: Annotated[
        int, Field(ge=15, le=120, multiple_of=15)
    ] = DEFAULT_SLOT_MINUTES,
    day_count: Annotated[int, Field(ge=1, le=7)] = 1,
) -> PickupSlots:
    """List the times at which holds can be collected, starting on pickup_date."""
    # Historical UTC offsets contain seconds, which RFC 3339 cannot represent.
    if pickup_date.year < 2000:
        raise ToolError(f"pickup_date {pickup_date} is before 2000-01-01.")
    latest_date = date.max - timedelta(days=day_count)
    if pickup_date > latest_date and not has_bug("slots_date_overflow"):
        raise ToolError(f"pickup_date {pickup_date} is after {latest_date}.")
    zone = load_timezone(timezone) if timezone else UTC
    opening_hour, closing_hour = OPENING_HOURS[branch]
    slot_count = (closing_hour - opening_hour) * 60 // slot_minutes
    start_times: list[datetime] = []
    opening_time = datetime.combine(pickup_date, time(opening_hour), UTC)
    for _ in range(day_count):
        if opening_time.weekday() != calendar.SUNDAY:
            start_times.extend(
                (opening_time + timedelta(minutes=index * slot_minutes)).astimezone(
                    zone
                )
                for index in range(slot_count)
            )
        opening_time += timedelta(days=1)
    return PickupSlots(branch=branch, start_times=start_times)
