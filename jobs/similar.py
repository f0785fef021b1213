"""`lp-spark similar`, for spark-submit."""

import sys

if __name__ == "__main__":
    # This finds a checkout's package, and keeps jobs/inspect.py from hiding Python's inspect.
    sys.path[0] += "/.."
    from lp_spark.cli.main import main

    main(["similar", *sys.argv[1:]])
