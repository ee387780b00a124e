"""Parsing of the CSV files that `bcs` writes."""

import csv
import io


def parse_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def read_summary(output_directory):
    return parse_csv((output_directory / "summary.csv").read_bytes())
