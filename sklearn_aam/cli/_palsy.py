"""The `palsy` command."""

from argparse import Namespace

from ..exceptions import FileError
from ..io import write_table
from ..palsy import assess_visits, describe_finding, write_report
from ._common import check_output, load_visits, say


def palsy(args: Namespace) -> int:
    """Write the report; the status is 1 if some file could not be measured."""
    check_output(args.output, ".html", ".htm", overwrite=args.overwrite)
    if args.table:
        check_output(args.table, ".csv", overwrite=args.overwrite)
    for path in filter(None, [args.output, args.table]):
        if path.exists() and args.visits.exists() and path.samefile(args.visits):
            raise FileError(path, "is the sheet of visits; choose another name.")
    assessment = assess_visits(
        load_visits(args.visits, args),
        mirrored=args.mirrored,
        eye_distance_mm=args.eye_distance,
        corrections=args.corrections,
    )
    write_report(assessment, args.output, photographs=args.photographs, overwrite=args.overwrite)
    if args.table:
        table = assessment.measures.merge(assessment.findings[["patient", "visit", "weak_side"]])
        write_table(table, args.table, overwrite=args.overwrite)
    for file in assessment.files.itertuples():
        name = f"{file.image} ({file.task})"
        if file.corrected:
            say(f"{name}: corrected points from {file.corrected}.")
        if file.note:
            say(f"{'warning' if file.measured else 'error'}: {name}: {file.note}.")
    for _, finding in assessment.findings.iterrows():
        print(f"{finding['patient']} ({finding['visit']}): {describe_finding(finding)}")
    say(f"Wrote {args.output}.")
    return int(not assessment.files["measured"].all())
