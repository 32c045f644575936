"""What spark-submit runs. It takes the arguments of `mba-spark run`."""

import sys

from mba_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
