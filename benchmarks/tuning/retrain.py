"""Trains the models that the compiler ships: labels/NAME.jsonl.gz gives lib/CostModel/models/NAME.ubj."""

from common import LABELS, ROOT, as_lines, call, parser_for, read_pools


def main() -> None:
    options = parser_for(__doc__).parse_args()
    for labels in sorted(LABELS.glob("*.jsonl.gz")):
        model = ROOT / "lib" / "CostModel" / "models" / labels.name.replace(".jsonl.gz", ".ubj")
        model.parent.mkdir(exist_ok=True)
        call(options.bin / "nautilus-tune", "train", "-", "--output", model, given=as_lines(read_pools(labels)))


if __name__ == "__main__":
    main()
