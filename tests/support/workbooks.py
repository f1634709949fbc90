import io

import openpyxl


def saved(book: openpyxl.Workbook) -> bytes:
    book.save(file := io.BytesIO())
    return file.getvalue()


def workbook(rows, **more_sheets) -> bytes:
    """An .xlsx whose first sheet is called Sheet."""
    book = openpyxl.Workbook()
    for name, its_rows in {"Sheet": rows, **more_sheets}.items():
        sheet = book[name] if name in book else book.create_sheet(name)
        for row in its_rows:
            sheet.append(row)
    return saved(book)
