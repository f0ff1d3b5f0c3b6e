"""Times a training step of Squall and of its peers, one thread each, and prints the ratios."""

import argparse
from pathlib import Path
from statistics import mean

from accuracy import compare_accuracy, run_examples
from construction import compare_construction, compare_partitioners, show_scaling
from engines import PEERS, squall
from start_up import compare_start_up
from workloads import ROOT, WORKLOADS, prepare


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--steps", type=int, default=15, help="steps to time (15)")
    parser.add_argument("--warm-up", type=int, default=5, help="steps before those (5)")
    parser.add_argument("--shrink", type=float, default=1, help="divide each graph's size by this")
    parser.add_argument(
        "--folder", type=Path, default=ROOT / "build" / "bench", help="for tables and graphs"
    )
    parser.add_argument(
        "--start-up", action="store_true", help="time launch to first step on two hosts instead"
    )
    parser.add_argument("--construct", action="store_true", help="time construction instead")
    parser.add_argument(
        "--scaling", action="store_true", help="time construction of larger graphs instead"
    )
    parser.add_argument(
        "--partitioners",
        type=Path,
        metavar="EDGES",
        help="instead, compare stream with METIS on a folder of Parquet files of src and dst",
    )
    parser.add_argument(
        "--accuracy",
        type=Path,
        metavar="SETS",
        help="instead, score the configs that come with these data sets",
    )
    parser.add_argument(
        "--examples",
        type=Path,
        metavar="SETS",
        help="instead, score the examples on these data sets",
    )
    parser.add_argument(
        "--only", nargs="+", metavar="SET", help="for those two: some of the data sets"
    )
    parser.add_argument("--seeds", type=int, default=3, help="for those two (3)")
    return parser.parse_args()


def compare_steps(arguments: argparse.Namespace, folder: Path) -> None:
    rows = ["| Workload | Engine | ms a step | Times Squall's |", "|---|---|---|---|"]
    for name in arguments.workloads:
        workload = WORKLOADS[name]
        trial = prepare(workload, folder, arguments.shrink, arguments.warm_up, arguments.steps)
        print(f"{name}: Squall", flush=True)
        ours = mean(squall(trial))
        rows.append(f"| `{name}` | Squall | {1000 * ours:.0f} | |")
        for peer in (PEERS[key] for key in arguments.peers):
            if workload.predicts_links and not peer.predicts_links:
                continue
            print(f"{name}: {peer.title}", flush=True)
            theirs = mean(peer.run(trial))
            rows.append(f"| `{name}` | {peer.title} | {1000 * theirs:.0f} | {theirs / ours:.1f} |")
    print("", *rows, sep="\n")


def main() -> None:
    arguments = parse_arguments()
    folder = arguments.folder.resolve()
    if arguments.start_up:
        compare_start_up(prepare(WORKLOADS["mag_nc"], folder, arguments.shrink, 0, 1))
    elif arguments.construct:
        compare_construction(folder, arguments.shrink)
    elif arguments.accuracy:
        compare_accuracy(arguments.accuracy, folder, arguments.only, arguments.seeds)
    elif arguments.examples:
        run_examples(arguments.examples, folder, arguments.only, arguments.seeds)
    elif arguments.scaling:
        show_scaling(folder, arguments.shrink)
    elif arguments.partitioners:
        compare_partitioners(arguments.partitioners.resolve(), folder / "shuffled")
    else:
        compare_steps(arguments, folder)


if __name__ == "__main__":
    main()
