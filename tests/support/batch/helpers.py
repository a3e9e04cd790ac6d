import csv
import io

import openpyxl


def workbook(path, rows, *spans):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in spans:
        book.active.merge_cells(span)
    book.save(path)


def column(done, name):
    return [row[name] for row in csv.DictReader(io.StringIO(done.out))]
