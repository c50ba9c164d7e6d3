"""Reading files, and deciding what kind of column each one holds."""
