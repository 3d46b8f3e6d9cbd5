"""The look that all figures share, and the means to keep users' labels plain text."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from itertools import islice
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.text import Annotation

from daskfe.engine import Array
from daskfe.io.labels import blank, text
from daskfe.report.placement import Placer

# Okabe and Ito's palette, whose colours stay apart for colour-blind readers. Shapes tell them apart too.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
PALETTE = (BLUE, RED, GREEN, PINK, ORANGE, SKY, "#000000")
MARKERS = "os^DvPX<"
INK, MUTED, GREY, WASH = "#1d2733", "#5b6775", "#b9c1ca", "#eef2f6"
DIVERGING = LinearSegmentedColormap.from_list(
    "diverging", ["#08457a", "#6aaed6", "#f8f8f8", "#f0a070", "#9c3400"]
)
SEQUENTIAL = LinearSegmentedColormap.from_list("sequential", ["#f8fafc", "#6aaed6", "#08457a"])
MOST_IN_A_LEGEND = 21
MOST_TICKS = 40
MOST_NAMED = 2000
SMALL = 8
SMALLEST_P = 1e-300
MINUS_LOG = "\N{MINUS SIGN}log10"
_MOST_VECTOR_POINTS = 1000
_FALLBACK_FONTS = (
    "Noto Sans", "Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "PingFang SC", "Hiragino Sans",
    "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "WenQuanYi Zen Hei", "Droid Sans Fallback",
)  # fmt: skip


@cache
def settings() -> dict[Any, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist if font.weight == 400}
    return {
        "font.family": [
            "DejaVu Sans",
            *(name for name in _FALLBACK_FONTS if name in installed),
            "sans-serif",
        ],
        "font.size": 9,
        "text.usetex": False,
        "text.parse_math": True,  # which is what reads the escapes of `plain`
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titley": 1,  # a fixed place spares a layout pass
        "axes.edgecolor": GREY,
        "axes.labelcolor": INK,
        "text.color": INK,
        "xtick.color": GREY,
        "ytick.color": GREY,
        "xtick.labelcolor": INK,
        "ytick.labelcolor": INK,
        "xtick.labelsize": SMALL,
        "ytick.labelsize": SMALL,
    }


def styled[**P](draw: Callable[P, Axes]) -> Callable[P, Axes]:
    @wraps(draw)
    def within_style(*args: P.args, **kwargs: P.kwargs) -> Axes:
        with mpl.rc_context(settings()):
            return draw(*args, **kwargs)

    return within_style


def axes(ax: Axes | None, rows: int = 0) -> Axes:
    """The given axes, or new ones that pyplot shows, with room for this many labelled rows."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.4, max(4, 1.5 + 0.14 * min(rows, MOST_TICKS))), layout="constrained")[1]


def plain(label: object, width: int = 28) -> str:
    """A label that matplotlib does not take for a formula, short enough to leave room for the figure."""
    line = re.sub("[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", str(label))
    if len(line) > width:
        # Long names often share their start, so the end is kept too.
        line = f"{line[: width - 1 - width // 3]}…{line[-(width // 3) :]}"
    return line.replace("$", r"\$")


def size_in_points(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def label_rows(ax: Axes, labels: Sequence[object], width: int = 28) -> None:
    shown = range(0, len(labels), -(-len(labels) // MOST_TICKS) or 1)
    ax.set_yticks(shown, [plain(labels[row], width) for row in shown])
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)


def number_columns(ax: Axes, count: int, label: str = "Component") -> None:
    ax.set_xticks(range(1, count + 1, -(-count // 12)))
    ax.set(xlim=(0.5, count + 0.5), xlabel=label)


def guide(ax: Axes, *, x: float | None = None, y: float = 0) -> None:
    """A dashed line to read the data against."""
    line = ax.axhline(y) if x is None else ax.axvline(x)
    line.set(color="#8894a1", lw=0.7, ls=(0, (4, 3)), zorder=1.5)


def few_ticks(ax: Axes, axis: Any = "both") -> None:
    ax.locator_params(axis=axis, nbins=5)


def points(ax: Axes, x: Array, y: Array, color: str, marker: str = "o", size: float = 4.5) -> None:
    """Points that would hide each other are drawn once, and many are drawn as an image."""
    many = len(x) > _MOST_VECTOR_POINTS
    if many:
        cells = [np.nan_to_num((v - np.nanmin(v)) / (np.nanmax(v) - np.nanmin(v) or 1) * 299) for v in (x, y)]
        shown = np.unique(cells[0].astype(int) * 300 + cells[1].astype(int), return_index=True)[1]
        x, y = x[shown], y[shown]
    ax.plot(x, y, marker, color=color, ms=size, mew=0, alpha=0.85, rasterized=many)


def name_points(
    ax: Axes,
    x: Array,
    y: Array,
    names: Sequence[str],
    kind: str = "sample",
    ids: Sequence[str] | Array | None = None,
) -> None:
    """In the page, hovering over a point shows its name, and a click on a "feature" shows its values.

    `ids` tell apart features with one symbol. At most `MOST_NAMED` are kept: put the strongest first.
    """
    ax.add_artist(NamedPoints(np.column_stack([x, y]), names, kind, names if ids is None else ids))


class NamedPoints(Artist):
    def __init__(self, places: Array, names: Sequence[str], kind: str, ids: Sequence[str] | Array) -> None:
        super().__init__()
        self.places, self.names, self.kind, self.ids = places, names, kind, ids
        self.set_in_layout(False)


def legend(ax: Axes, entries: Sequence[tuple[str, str, str]], title: str = "", below: float = 0) -> None:
    """`entries` are labels, colours and markers. The legend lies above the axes, or some points below."""
    labels = [plain(label, 40) for label, _, _ in entries]
    handles = [Line2D([], [], ls="", color=color, marker=marker, ms=5, mew=0) for _, color, marker in entries]
    columns = (
        len(labels)
        if sum(len(label) + 5 for label in labels) < 66
        else max(66 // (max(map(len, labels)) + 5), 1)
    )
    height = -below / size_in_points(ax)[1] if below else 1
    box = ax.legend(
        handles, ["label"] * len(labels), title=plain(title) or None, ncols=columns, frameon=False,
        loc="upper left" if below else "lower left", bbox_to_anchor=(0, height), alignment="left",
        fontsize=SMALL, title_fontsize=SMALL, handletextpad=0.4, handlelength=0.8, columnspacing=1.2,
        borderpad=0, labelspacing=0.3,
    )  # fmt: skip
    box.get_title().set_color(MUTED)
    # Set afterwards, because a legend may drop a label that starts with an underscore.
    for entry, label in zip(box.get_texts(), labels, strict=True):
        entry.set_text(label)


def colour_key(ax: Axes, cmap: Any, low: float, high: float, label: str) -> None:
    """A colour bar, at a fraction of the cost of matplotlib's."""
    width, height = size_in_points(ax)
    share = min(max(0.4 * height, 28), 80) / height
    key = ax.inset_axes((1 + 8 / width, (1 - share) / 2, 8 / width, share))
    key.imshow(np.linspace(1, 0, 64)[:, None], cmap=cmap, aspect="auto", interpolation="none")
    key.set_axis_off()
    notes: dict[str, Any] = {"transform": key.transAxes, "fontsize": SMALL}
    key.text(0, 1.04, f"{high:.3g}", va="bottom", **notes)
    key.text(0, -0.04, f"{low:.3g}".replace("-", "\N{MINUS SIGN}"), va="top", **notes)
    key.text(
        1.5, 0.5, label, rotation=90, rotation_mode="anchor", ha="center", va="top", color=MUTED, **notes
    )


def grid(ax: Axes, values: Array, cmap: Any, low: float, high: float) -> None:
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.imshow(values, cmap, vmin=low, vmax=high, aspect="auto", interpolation="none")


def write_cells(ax: Axes, texts: Array, dark: Array, size: float = SMALL) -> None:
    """Write in the cells of a heat map, in white on the dark ones."""
    for (row, column), content in np.ndenumerate(texts):
        if content:
            colour = "white" if dark[row, column] else INK
            ax.text(column, row, content, ha="center", va="center", size=size, color=colour)


def label(ax: Axes, name: object, at: Array, color: str = INK) -> Annotation:
    """For a `Placer` to move."""
    note = ax.annotate(
        plain(name, 24).replace(r"\$", "$"), tuple(at), (0, 0), textcoords="offset points",
        parse_math=False, ha="center", va="center", size=SMALL, color=color, zorder=4,
        bbox={"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none", "alpha": 0.75},
        arrowprops={"arrowstyle": "-", "lw": 0.4, "color": MUTED, "shrinkA": 0, "shrinkB": 1},
    )  # fmt: skip
    note.set_in_layout(False)
    return note


def label_points(ax: Axes, x: Array, y: Array, labels: Iterable[object], most: int = 10) -> None:
    """Name the first points, clear of the others."""
    places = np.column_stack([x, y])
    pairs = islice(zip(labels, places, strict=False), most)
    ax.add_artist(Placer([label(ax, name, at) for name, at in pairs if np.isfinite(at).all()], places[:400]))


@dataclass(frozen=True)
class Groups:
    """The levels of an annotation. Cells that have none get the code -1."""

    names: list[str]
    codes: Array

    @classmethod
    def of(cls, values: Array, order: Sequence[str] = ()) -> Groups | None:
        """None for a quantity: numbers with more than a few values, unless `order` lists them."""
        known = ~blank(values)
        levels = pd.unique(values[known])
        if values.dtype.kind in "iuf" and len(levels) > 6 and not order:
            return None
        found = list(text(np.sort(levels)))
        names = [*(name for name in order if name in found), *(name for name in found if name not in order)]
        return cls(names, np.where(known, pd.Index(names, object).get_indexer(text(values)), -1))

    @property
    def sizes(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    def sums(self, values: Array) -> Array:
        """From a row for each cell to a row for each level."""
        sums = np.zeros((len(self.names) + 1, values.shape[1]))
        np.add.at(sums, self.codes, values)
        return sums[:-1]

    def look(self, code: int) -> tuple[str, str]:
        """The colour and the marker of a level."""
        if not 0 <= code < MOST_IN_A_LEGEND:
            return GREY, "o"
        return PALETTE[code % len(PALETTE)], MARKERS[code % len(MARKERS)]

    def entries(self) -> list[tuple[str, str, str]]:
        named = [(name, *self.look(code)) for code, name in enumerate(self.names[:MOST_IN_A_LEGEND])]
        if len(self.names) > MOST_IN_A_LEGEND:
            return [*named, (f"{len(self.names) - MOST_IN_A_LEGEND:,} others", *self.look(-1))]
        return named + [("no value", *self.look(-1))] * bool((self.codes < 0).any())


def coloured_points(
    ax: Axes, x: Array, y: Array, values: Array, title: str, order: Sequence[str] = ()
) -> None:
    """Points coloured by an annotation, with its legend or its colour key."""
    size = 5 if len(x) <= 400 else 3
    if groups := Groups.of(values, order):
        codes = np.where(groups.codes < MOST_IN_A_LEGEND, groups.codes, -1)
        for code in np.unique(codes):
            points(ax, x[codes == code], y[codes == code], *groups.look(code), size=size)
        legend(ax, groups.entries(), title)
        return
    known = np.isfinite(values)
    points(ax, x[~known], y[~known], GREY, size=size)
    many = len(x) > _MOST_VECTOR_POINTS // 2
    ax.scatter(x[known], y[known], size**2, values[known], cmap="viridis", linewidths=0, rasterized=many)
    colour_key(ax, "viridis", values[known].min(), values[known].max(), plain(title))
