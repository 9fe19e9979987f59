"""Split one record into fields."""

import re

from hushtab.tables.limits import MAX_FILE_COLUMNS
from hushtab.tables.parse.cells import Fault


class Dialect:
    """The grammar of records with a given separator."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        self.mark = rf"\x{ord(separator):02x}"  # the separator, within any pattern
        mark, pad = self.mark, "" if separator == " " else " *+"
        inside, ends = r'(?:[^"]++|"")*+', rf"(?={mark}|\Z)"
        self._field = re.compile(
            rf'{pad}"({inside})"{pad}{ends}|{pad}"((?:[^"\\]++|\\.)*+)"{pad}{ends}|([^{mark}]*+)', re.DOTALL
        )
        # What Arrow's parser and `split` read alike: quotes only around whole fields.
        regular = rf'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
        self.regular_record = rf"{regular}(?:{mark}{regular})*\n"
        field = rf'(?:{pad}"{inside}"{pad}|(?!{pad}")[^{mark}\n]*+)'
        self.whole_record = re.compile(rf"(?:{field}{mark})*+{field}\n".encode())
        self.open_record = re.compile(rf'(?:{field}{mark})*+{pad}"{inside}\Z'.encode())

    def split(self, record: str, most: int = MAX_FILE_COLUMNS) -> tuple[list[str], bool]:
        """Return the fields, and whether a quote was stray. Past `most`, the rest is one field."""
        if '"' not in record:
            return record.split(self.separator, most), False
        fields: list[str] = []
        has_stray, position = False, 0
        while position <= len(record) and (found := self._field.match(record, position)):
            if len(fields) == most:
                return [*fields, record[position:]], has_stray
            doubled, escaped, bare = found.groups()
            if doubled is not None:
                fields.append(doubled.replace('""', '"'))
            elif escaped is not None:
                fields.append(escaped.replace('\\"', '"'))
            else:
                fields.append(bare)
                edges = bare.strip()
                has_stray |= bare.count('"') % 2 == 1 and '"' in (edges[0], edges[-1])
            position = found.end() + 1
        return fields, has_stray

    def row(self, record: str, width: int) -> tuple[list[str], Fault]:
        """Return exactly `width` fields, whatever the record holds."""
        fields, has_stray = self.split(record, width)
        if len(fields) > width and not fields[-1].strip(f' "{self.separator}'):
            fields.pop()
        if len(fields) == width:
            return fields, Fault.STRAY_QUOTE if has_stray else Fault.NONE
        if len(fields) > width or has_stray:
            return [""] * width, Fault.DAMAGED
        return fields + [""] * (width - len(fields)), Fault.SHORT

    def join(self, fields: list[str]) -> bytes:
        """Write fields as a regular record."""
        return (self.separator.join('"' + field.replace('"', '""') + '"' for field in fields) + "\n").encode()
