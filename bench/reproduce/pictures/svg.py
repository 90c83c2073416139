"""The few SVG shapes that the pictures use, and the axis that places values among them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

Point = tuple[float, float]

INK, SOFT, GREY, RULE = "#1c2128", "#59636e", "#8c959f", "#d8dee4"
BLUE, TINT, ORANGE = "#0072b2", "#dcecf6", "#d55e00"


@dataclass(frozen=True)
class Axis:
    """Maps the values from `low` to `high` onto the coordinates from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    is_logarithmic: bool = False

    def __call__(self, value: float) -> float:
        if self.is_logarithmic:
            part = math.log(value / self.low) / math.log(self.high / self.low)
        else:
            part = (value - self.low) / (self.high - self.low)
        return self.start + part * (self.end - self.start)


def text(
    at: Point, words: str, anchor: str = "start", colour: str = INK, *, bold: bool = False
) -> str:
    weight = ' font-weight="bold"' if bold else ""
    style = f'text-anchor="{anchor}" fill="{colour}"{weight}'
    return f'<text x="{at[0]:.1f}" y="{at[1]:.1f}" {style}>{escape(words, quote=False)}</text>'


def line(points: Iterable[Point], colour: str, width: float = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def box(corner: Point, opposite: Point, colour: str) -> str:
    (left, top), (right, bottom) = corner, opposite
    size = f'width="{right - left:.1f}" height="{bottom - top:.1f}"'
    return f'<rect x="{left:.1f}" y="{top:.1f}" {size} fill="{colour}"/>'


def dots(points: Iterable[Point], colour: str, radius: float, opacity: float = 1) -> str:
    circles = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}"/>' for x, y in points)
    return f'<g fill="{colour}" fill-opacity="{opacity}">{circles}</g>'


def document(width: int, height: int, title: str, shapes: Iterable[str]) -> str:
    """Returns a picture on its own white ground, so that it reads the same on a dark page."""
    size = f'width="{width}" height="{height}"'
    font = 'font-family="Helvetica, Arial, DejaVu Sans, sans-serif" font-size="13"'
    lines = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}" {font}>',
        f"<title>{escape(title, quote=False)}</title>",
        f'<rect {size} rx="8" fill="#fff"/>',
        *shapes,
        "</svg>",
    )
    return "".join(f"{each}\n" for each in lines)
