import sys

from mba_spark.cli import main

sys.exit(main())
