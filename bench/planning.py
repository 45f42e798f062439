"""Times description to CUDA source for each workload at its large size. Other options go to Google Benchmark."""

import argparse
import subprocess
import sys

from workloads import add_only_option, show_dims


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="build/bench/planning")
    add_only_option(parser)
    options, others = parser.parse_known_args()
    cases = [word for each in options.only for word in (str(each.path), each.name, show_dims(each.dims["large"]))]
    return subprocess.run([options.program, *others, *cases], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
