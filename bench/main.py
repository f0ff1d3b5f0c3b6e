"""Times a training step of Squall and of its peers, one thread each, and prints the ratios."""

import argparse
from pathlib import Path

from accuracy import compare_accuracy, run_examples
from builds import compare_builds
from cluster import compare_on_two_hosts, compare_start_up
from construction import compare_construction, compare_partitioners, show_scaling
from engines import PEERS
from inference import compare_inference
from loaders import compare_loaders
from on_disk import compare_on_disk, show_largest
from recommending import compare_recommenders, compare_top_k
from serving import compare_serving
from steps import compare_steps, show_growth
from text import compare_on_text
from workloads import ROOT, WORKLOADS, Trial, prepare


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--steps", type=int, default=8, help="the fewest steps to time (8)")
    parser.add_argument("--warm-up", type=int, default=4, help="steps before those (4)")
    parser.add_argument("--shrink", type=float, default=1, help="divide each graph's size by this")
    parser.add_argument(
        "--folder", type=Path, default=ROOT / "build" / "bench", help="for tables and graphs"
    )
    parser.add_argument(
        "--beside",
        nargs="+",
        type=Path,
        metavar="PROGRAM",
        help="instead, time steps and compare losses beside other builds of squall",
    )
    parser.add_argument(
        "--start-up", action="store_true", help="time launch to first step on two hosts instead"
    )
    parser.add_argument(
        "--two-hosts", action="store_true", help="time steps on the test bed instead"
    )
    parser.add_argument(
        "--inference", action="store_true", help="time whole-graph inference instead"
    )
    parser.add_argument(
        "--growth",
        action="store_true",
        help="instead, show a step on a larger graph and on more ranks",
    )
    parser.add_argument("--top-k", action="store_true", help="time exact lists instead")
    parser.add_argument(
        "--recommender", type=Path, metavar="SET", help="instead, train one on a set like gowalla"
    )
    parser.add_argument("--peer-seconds", type=float, default=1200, help="for that one (1200)")
    parser.add_argument(
        "--serve", type=float, metavar="SECONDS", help="instead, load each server for so long"
    )
    parser.add_argument("--loaders", action="store_true", help="time the Python loader instead")
    parser.add_argument("--construct", action="store_true", help="time construction instead")
    parser.add_argument(
        "--scaling", action="store_true", help="time construction of larger graphs instead"
    )
    parser.add_argument(
        "--on-disk", action="store_true", help="instead, time jobs that do not fit in their memory"
    )
    parser.add_argument(
        "--largest",
        type=float,
        metavar="SCALE",
        help="instead, build papers at this scale and train on it, in 8 GiB",
    )
    parser.add_argument(
        "--partitioners",
        type=Path,
        metavar="EDGES",
        help="instead, compare stream with METIS on a folder of Parquet files of src and dst",
    )
    parser.add_argument(
        "--text", type=Path, metavar="SETS", help="instead, time a language model on arxiv-2023"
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


def main() -> None:
    arguments = parse_arguments()
    folder = arguments.folder.resolve()
    sizes = (arguments.shrink, arguments.warm_up, arguments.steps)

    def trial(name: str) -> Trial:
        return prepare(WORKLOADS[name], folder, *sizes)

    if arguments.beside:
        compare_builds(map(trial, arguments.workloads), arguments.beside)
    elif arguments.start_up:
        compare_start_up(trial("mag_nc"))
    elif arguments.two_hosts or arguments.loaders:
        (compare_loaders if arguments.loaders else compare_on_two_hosts)(
            [trial(name) for name in ("mag_nc", "papers_nc") if name in arguments.workloads]
        )
    elif arguments.inference:
        compare_inference(trial("mag_lp"))
    elif arguments.top_k:
        compare_top_k(folder / "top-k", arguments.shrink)
    elif arguments.recommender:
        source = arguments.recommender.resolve()
        compare_recommenders(source, folder / "recommender", arguments.peer_seconds)
    elif arguments.serve:
        compare_serving(trial("mag_nc"), arguments.serve, with_pyg="pyg" in arguments.peers)
    elif arguments.growth:
        show_growth(folder, *sizes)
    elif arguments.construct:
        compare_construction(folder, arguments.shrink)
    elif arguments.text:
        compare_on_text(arguments.text.resolve() / "arxiv-2023", folder, *sizes[1:])
    elif arguments.accuracy:
        compare_accuracy(arguments.accuracy, folder, arguments.only, arguments.seeds)
    elif arguments.examples:
        run_examples(arguments.examples, folder, arguments.only, arguments.seeds)
    elif arguments.scaling:
        show_scaling(folder, arguments.shrink)
    elif arguments.on_disk:
        chosen = [
            (name, times)
            for name, times in (("papers_nc", 10), ("mag_nc", 1))
            if name in arguments.workloads
        ]
        compare_on_disk(
            [
                prepare(WORKLOADS[name], folder, arguments.shrink / times, *sizes[1:])
                for name, times in chosen
            ],
            arguments.peers,
        )
    elif arguments.largest:
        show_largest(folder, arguments.largest)
    elif arguments.partitioners:
        compare_partitioners(arguments.partitioners.resolve(), folder / "shuffled")
    else:
        compare_steps(map(trial, arguments.workloads), arguments.peers)


if __name__ == "__main__":
    main()
