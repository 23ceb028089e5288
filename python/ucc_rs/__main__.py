"""`python -m ucc_rs --job` is `ucc_info --job`, for an installation that is only this package."""

from __future__ import annotations

import argparse
import sys

from . import _core


def main() -> None:
    parser = argparse.ArgumentParser("python -m ucc_rs", description="Examines your running jobs on this host.")
    parser.add_argument("--job", action="store_true", required=True, help="show who holds up whom")
    parser.add_argument("pid", type=int, nargs="?", help="picks a job, by one of its ranks or by its launcher")
    parser.add_argument("--all", action="store_true", help="each rank on its own, with all its recorded calls")
    options = parser.parse_args()
    try:
        sys.stdout.write(_core.jobs(options.pid, options.all))
    except (LookupError, OverflowError) as error:
        sys.exit(f"ucc_rs: {error}")


if __name__ == "__main__":
    main()
