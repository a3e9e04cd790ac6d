"""draw synthetic cases from a model, as a table"""

import argparse
from pathlib import Path

from expert.cli.options import add_kb_arguments, load_kb
from expert.engine.compiled import compiled_kb
from expert.engine.network_queries import sample_batches
from expert.util.overwriting import check_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kb_arguments(parser)
    parser.add_argument("-n", "--count", type=int, required=True, metavar="N", help="how many cases to draw")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="which cases to draw (%(default)s)")
    parser.add_argument("--model", metavar="M", help="the model, if there are several")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write the table here, whole or not at all"
    )
    parser.add_argument("--force", action="store_true", help="replace a file that exists")


def main(arguments: argparse.Namespace) -> int:
    import pyarrow as pa

    from expert.io.formats.writing import SheetWriter

    kb, output = load_kb(arguments), arguments.output
    if output:
        check_output(output, kb.files, arguments.force)
    target = SheetWriter.to(output, arguments.json)
    if target.file_format == "excel":
        from expert.io.formats.excel_writing import check_length

        check_length(arguments.count)
    batches = sample_batches(compiled_kb(kb).program, arguments.count, arguments.seed, arguments.model)
    target.write(target.encode(pa.record_batch(columns)) for columns in batches)
    return 0
