"""The stated limits on schemas and tables. Each lies well above real use."""

MAX_COLUMNS = 1_000
MAX_CLASSES = 50
MAX_LEVELS = 100_000  # of one column, hashed buckets included
MAX_TOTAL_LEVELS = 1_000_000
MAX_BOUND = 1e100  # squares and products of bounds stay finite
MIN_WIDTH = 1e-100
MAX_SCHEMA_BYTES = 64 * 2**20

MAX_FILE_COLUMNS = 20_000  # a schema may pick its columns from a wider file
MAX_CELL_CHARACTERS = 1_000  # a longer cell is missing
MAX_LINE_BYTES = 32 * 2**20  # a longer line is a damaged row
MAX_TITLE_ROWS = 50
MAX_SHEET_CELLS = 50_000_000  # also of a Stata, SPSS or SAS file, which is held in memory too
MAX_SPARSENESS = 100  # the cells that a sheet spans, over those that it fills...
SPAN_ALLOWANCE = 4_000_000  # ...once it spans more than this

MAX_EXPANSION = 250  # unpacked size over packed size...
EXPANSION_ALLOWANCE = 64 * 2**20  # ...once the unpacked size passes this
