"""Files that people save by hand: delimited text, workbooks and JSON, whose cells have to be made sense of."""
