"""The reader's own logic over one file, with lists in place of Spark."""

from pathlib import Path

import pyarrow as pa

from mba_spark.reading import ReadOptions
from mba_spark.reading.cells import CellInput, file_tables, numbered
from mba_spark.reading.delimited import HEAD_BYTES, read_head
from mba_spark.reading.planning import make_plan
from mba_spark.reading.raw import SAMPLE_ROWS
from mba_spark.reading.text import Parser
from mba_spark.reading.workbook import read_sheet


class ListBlocks(list):
    def map(self, step):
        return ListBlocks(map(step, self))

    def collect(self):
        return self


class LocalText(CellInput):
    form = "text"

    def __init__(self, content, options, chunk):
        head = read_head(content[:HEAD_BYTES], options, "sales.csv")
        super().__init__("sales.csv", head.rows, options, {})
        self.parser = Parser(options, head.delimiter, self.header, {})
        self.chunks = [content[start : start + chunk] for start in range(0, len(content), chunk)]

    def tables(self, wanted):
        return ListBlocks(numbered(self.parser.tables(self.chunks, wanted, "sales.csv"), 0))


class LocalSheet(CellInput):
    form = "sheet"

    def __init__(self, content, options):
        _, self.rows = read_sheet(content, options, "sales.xlsx")
        super().__init__("sales.xlsx", self.rows[:SAMPLE_ROWS].to_pylist(), options, {})

    def tables(self, wanted):
        tables = file_tables(
            [self.rows], wanted, self.options, place=self.place, first=self.header, folders={}
        )
        return ListBlocks(numbered(tables, 0))


def read(content, *, keep=(), chunk=1 << 20, **settings):
    """The lines and the `Reading` of some text, bytes or file."""
    options = ReadOptions(**settings)
    content = content.read_bytes() if isinstance(content, Path) else content
    content = content.encode() if isinstance(content, str) else content
    raw = LocalSheet(content, options) if content.startswith(b"PK") else LocalText(content, options, chunk)
    plan, reading = make_plan(raw, options, keep)
    chunks = [lines for table in raw.tables(plan.wanted) for lines in plan.lines(table)]
    return pa.concat_tables(chunks) if chunks else pa.table({}), reading


def baskets(lines):
    """Each basket's items, sorted, in the order of first appearance."""
    keys = [name for name in lines.column_names if name.startswith("basket_")]
    found = {}
    for line in lines.to_pylist():
        if not line.get("dropped"):
            items = found.setdefault(tuple(line[key] for key in keys), set())
            items.update([line["item"].strip()] if line["item"] else [])
    return [sorted(items) for items in found.values()]
