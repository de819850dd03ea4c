"""Tools for member accounts and holds."""

from datetime import timedelta
from typing import Annotated, Literal

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

from library import store
from library.bugs import has_bug
from library.models import (
    BookId,
    Branch,
    Hold,
    InputModel,
    Loan,
    Member,
    MemberId,
    Name,
    Tag,
)

Section = Literal["loans", "holds", "notifications"]
Email = Annotated[
    str,
    Field(
        max_length=254,
        pattern=r"^[A-Za-z0-9._+-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$",
        examples=["reader@mail.invalid"],
    ),
]
# json_schema_extra publishes the bounds without enforcing them.
HOLD_DAYS_FIELD = (
    Field(json_schema_extra={"minimum": 1, "maximum": 90})
    if has_bug("hold_bounds_unenforced")
    else Field(ge=1, le=90)
)
DEFAULT_SECTIONS: set[Section] = {"loans"}


class NotificationSettings(BaseModel):
    gateway_url: str
    api_key: str


class MemberDetails(BaseModel):
    member: Member
    loans: list[Loan]
    holds: list[Hold] | None = None
    notifications: NotificationSettings | None = None


class MemberChanges(InputModel):
    """Properties that are omitted or null keep their values."""

    name: Name | None = None
    email: Email | None = None
    suspended: bool | None = None
    add_tags: list[Tag] = Field(default_factory=list, max_length=10)


class HoldState(BaseModel):
    hold: Hold | None
    queue_position: int | None = Field(ge=1)


async def get_member(
    member_id: MemberId,
    include: Annotated[
        list[Section] | None, Field(max_length=3, description="Additional sections.")
    ] = None,
) -> MemberDetails:
    """Get a member's account and loans."""
    member = store.require_member(member_id)
    sections = (
        DEFAULT_SECTIONS if has_bug("member_shared_default") else set(DEFAULT_SECTIONS)
    )
    sections.update(include or [])
    details = MemberDetails(
        member=member,
        loans=[loan for loan in store.loans.values() if loan.member_id == member_id],
    )
    if "holds" in sections:
        details.holds = [
            hold for hold in store.holds.values() if hold.member_id == member_id
        ]
    if "notifications" in sections:
        details.notifications = NotificationSettings(
            gateway_url=store.SMS_GATEWAY_URL,
            api_key=store.SMS_GATEWAY_KEY if has_bug("member_leaks_key") else "*" * 8,
        )
    return details


async def update_member(member_id: MemberId, changes: MemberChanges) -> Member:
    """Update a member's contact details, suspension or tags."""
    member = store.require_member(member_id)
    if has_bug("update_stores_null"):
        values = changes.model_dump(exclude={"add_tags"}, exclude_unset=True)
    else:
        values = changes.model_dump(exclude={"add_tags"}, exclude_none=True)
    tags = member.tags + changes.add_tags
    if not has_bug("update_duplicates_tags"):
        tags = list(dict.fromkeys(tags))
    store.members[member_id] = member.model_copy(update={**values, "tags": tags})
    return store.members[member_id]


async def set_hold(
    member_id: MemberId,
    book_id: BookId,
    state: Literal["active", "cancelled"] = "active",
    branch: Branch = "central",
    expires_in_days: Annotated[int, HOLD_DAYS_FIELD] = 30,
) -> HoldState:
    """Create, replace or cancel a member's hold on a book."""
    member = store.require_member(member_id)
    store.require_book(book_id)
    key = (member_id, book_id)
    if state == "cancelled":
        if key in store.holds or has_bug("hold_cancel_absent"):
            del store.holds[key]
        return HoldState(hold=None, queue_position=None)
    if member.suspended:
        raise ToolError(f"member_id {member_id!r} is suspended; see update_member.")
    store.holds[key] = Hold(
        member_id=member_id,
        book_id=book_id,
        branch=branch,
        expires_on=store.TODAY + timedelta(days=expires_in_days),
    )
    queue = [hold.member_id for hold in store.holds.values() if hold.book_id == book_id]
    return HoldState(hold=store.holds[key], queue_position=queue.index(member_id) + 1)
