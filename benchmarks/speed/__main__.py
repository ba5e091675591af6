"""Time the plugin against faster-whisper + DIET, in one run on the same cores. Run nothing else meanwhile."""

import argparse
import logging

from rasa.utils.log_utils import configure_structlog

from benchmarks.speed import footprint, interfaces, sizes, startup, training, uploads
from benchmarks.suites import add_suites_argument

PARTS = {
    "uploads": uploads,
    "interfaces": interfaces,
    "footprint": footprint,
    "startup": startup,
    "training": training,
    "sizes": sizes,
}
OTHER_CASCADES = ["base.en-hotwords", "tiny.en"]

parser = argparse.ArgumentParser(description=__doc__)
add_suites_argument(parser)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--clips", type=int, default=100, help="from each suite")
parser.add_argument("--cascades", nargs="*", choices=OTHER_CASCADES, default=OTHER_CASCADES, help="beside base.en")
args = parser.parse_args()
args.suites = args.suites.resolve()
configure_structlog(logging.WARNING)
for part in args.parts:
    PARTS[part].run_benchmark(args)
