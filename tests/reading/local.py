"""The reader's own logic over mounted files, with lists in place of Spark."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

import pyarrow as pa
from pyspark.errors import AnalysisException

from mba_spark.engine.storage import MountedStorage
from mba_spark.reading import ReadOptions, files, read_input, source


class ListBlocks(list):
    """Each member is one task's values."""

    def pipe(self, step):
        return ListBlocks(list(step(iter(values))) for values in self)

    def map(self, step):
        return self.pipe(lambda values: map(step, values))

    def flat_map(self, step):
        return self.pipe(lambda values: (result for value in values for result in step(value)))

    def fold(self, merge, partitions):
        return merge(self.collect())

    def collect(self):
        return [value for values in self for value in values]


def _no_connector(*_, **__):
    raise AnalysisException("[DATA_SOURCE_NOT_FOUND]")


SPARK = SimpleNamespace(read=SimpleNamespace(load=_no_connector))


def read_path(path, *, keep=(), days=None, n_tasks=1, product_columns=None, **settings):
    """The lines and the `Reading` of a file, folder or glob."""
    tasks = SimpleNamespace(tasks=lambda _, n: ListBlocks([task] for task in range(n)))
    with (
        patch.object(source, "storage_at", lambda _, location: (MountedStorage(), location)),
        patch.object(files, "Blocks", tasks),
        patch.object(files, "cores", lambda _: n_tasks),
    ):
        found = read_input(
            SPARK, str(path), ReadOptions(**settings), keep=keep, days=days, product_columns=product_columns
        )
    chunks = found.lines.collect()
    return pa.concat_tables(chunks) if chunks else pa.table({}), found.reading


def read(content, **settings):
    """The same of some text or bytes."""
    if isinstance(content, Path):
        return read_path(content, **settings)
    with TemporaryDirectory() as folder:
        return read_path(write(Path(folder) / "sales.csv", content), **settings)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def baskets(lines):
    """Each basket's items, sorted, in the order of first appearance."""
    keys = [name for name in lines.column_names if name.startswith("basket_")]
    found = {}
    for line in lines.to_pylist():
        if not line.get("dropped"):
            items = found.setdefault(tuple(line[key] for key in keys), set())
            items.update([line["item"].strip()] if line["item"] else [])
    return [sorted(items) for items in found.values()]


def counts(lines):
    """The number of baskets, and of each item's."""
    found = baskets(lines)
    return len(found), dict(Counter(item for basket in found for item in basket))
