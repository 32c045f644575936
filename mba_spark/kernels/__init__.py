"""numba over plain arrays. Nothing here knows of Spark."""
