"""`ucc_info --job`, and `ucc_run --summary` and `--trace`, for an installation that is only this package."""

from __future__ import annotations

import argparse
import sys

from . import _core, _wrapper


def main() -> None:
    if len(sys.argv) > 1 and sys.argv[1].startswith(("--summary", "--trace")):
        sys.exit(_wrapper.main())
    parser = argparse.ArgumentParser("python -m ucc_rs", description="Examines your running jobs on this host.")
    parser.epilog = "Or: python -m ucc_rs [--summary] [--trace FILE] LAUNCHER [ARG...], which reports on a new job."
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
