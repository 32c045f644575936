"""The shop's files. A case names one of these functions as a setting's value, and gets the file's path."""

from functools import cache

from tests.real_size import shop

# More than the 50,000 rows of a batch, and few enough that each task reads several groups.
ROWS_IN_GROUP = 60_000


def file_named(name):
    """Turns a function that writes to a path into one that gives that file in a folder, and writes it once."""

    def decorate(write):
        @cache
        def path_in(folder):
            write(folder / name)
            return str(folder / name)

        return path_in

    return decorate


def write_parquet(table, path):
    # Spark 3.5 reads no nanoseconds.
    table.to_parquet(path, index=False, row_group_size=ROWS_IN_GROUP, coerce_timestamps="us")


@file_named("lines.parquet")
def parquet(path):
    write_parquet(shop.lines(), path)


@file_named("lines.csv")
def csv(path):
    shop.lines().to_csv(path, index=False)


@file_named("products.csv")
def products(path):
    shop.products().drop(columns=["price", "share"]).to_csv(path, index=False)
