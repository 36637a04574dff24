"""A paper's figures beside ours, and the files that hold them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

COLUMNS = ("Quantity", "Method", "Published", "Ours", "Held out")


@dataclass(frozen=True)
class Row:
    quantity: str  # With its unit.
    method: str
    published: float | None  # None where the paper gives no number.
    ours: float | None  # Scored as the paper scores: on what the learner trained on.
    held_out: float | None


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    rows: Sequence[Row]

    def lines(self) -> list[list[str]]:
        """Each quantity is named once, above its methods."""
        above = ["", *(row.quantity for row in self.rows)]
        return [
            ["" if row.quantity == last else row.quantity, row.method]
            + ["-" if value is None else f"{value:.2f}" for value in (row.published, row.ours, row.held_out)]
            for row, last in zip(self.rows, above, strict=False)
        ]

    def markdown(self) -> str:
        lines = [COLUMNS, ["---", "---", "---:", "---:", "---:"], *self.lines()]
        return f"# {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


@dataclass(frozen=True)
class Reproduction:
    paper: str
    note: str  # What "ours" and "held out" were measured on.
    models: Mapping[str, str]  # Versions by name.
    tables: Sequence[Table]
    figures: Mapping[str, Figure]

    def write(self, folder: Path) -> dict[str, Any]:
        """Writes the tables, the figures and `results.json`, and returns what that holds."""
        files = []
        for table in self.tables:
            files.append(folder / f"{table.name}.md")
            files[-1].write_text(f"{table.markdown()}\n{self.note}\n", encoding="utf-8")
        for name, figure in self.figures.items():
            files.append(folder / f"{name}.png")
            figure.savefig(files[-1], dpi=100)
        summary: dict[str, Any] = {"paper": self.paper, "note": self.note, "models": dict(self.models)}
        summary |= {"tables": list(map(asdict, self.tables)), "files": list(map(str, files))}
        (folder / "results.json").write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")
        return summary
