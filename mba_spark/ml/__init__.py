"""A drop-in for `pyspark.ml.fpm.FPGrowth`, over our miner."""

from mba_spark.ml.fpm import FPGrowth, FPGrowthModel

__all__ = ["FPGrowth", "FPGrowthModel"]
