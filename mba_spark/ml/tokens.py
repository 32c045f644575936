"""Items of any type as strings that the miner's trimming and normalising leave alone, and back."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

# To MLlib a null inside a basket is an item like any other.
_NULL = "null"
# By default JSON keeps only milliseconds.
_JSON = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


def to_tokens(items: Column, kind: T.DataType) -> Column:
    """An array of items of type `kind` as an array of tokens."""

    def token(item: Column) -> Column:
        if isinstance(kind, T.IntegralType):
            return item.cast("string")
        text = item if isinstance(kind, T.StringType) else F.to_json(F.array(item), _JSON)
        # The prefix keeps the empty string from being dropped as a blank.
        return F.concat(F.lit("x"), F.hex(text))

    return F.transform(items, lambda item: F.when(item.isNull(), _NULL).otherwise(token(item)))


def from_tokens(tokens: Column, kind: T.DataType) -> Column:
    def item(token: Column) -> Column:
        if isinstance(kind, T.IntegralType):
            return token.cast(kind)
        text = F.unhex(token.substr(F.lit(2), F.length(token))).cast("string")
        return text if isinstance(kind, T.StringType) else F.from_json(text, T.ArrayType(kind), _JSON)[0]

    return F.transform(tokens, lambda token: F.when(token != _NULL, item(token)))
