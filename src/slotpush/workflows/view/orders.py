"""What the page may ask for. It points at an object by its place, in metres in the table frame."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from slotpush.core.setup import MAX_OBJECTS

Point = tuple[float, float]


class _Order(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Place(_Order):
    kind: Literal["place"]
    at: Point
    to: Point
    turn: float | None  # from how the object lies now. None keeps its target's yaw, if it has one
    tolerance: float


class Gather(_Order):
    kind: Literal["gather"]
    at: list[Point] = Field(max_length=MAX_OBJECTS)  # none stands for all
    corners: tuple[Point, Point]


class Bar(_Order):
    kind: Literal["bar"]
    corners: tuple[Point, Point]


class Free(_Order):
    kind: Literal["free"]
    at: Point
    opening: float
    finger: tuple[float, float]


class Button(_Order):
    kind: Literal["alive", "stop", "step", "run", "hover", "confirm", "reject", "undo", "clear", "save"]


Order = Place | Gather | Bar | Free | Button
ORDERS: TypeAdapter[Order] = TypeAdapter(Annotated[Order, Field(discriminator="kind")])
MOVES = ("step", "run", "hover")
