"""Reading a table, and finding what its columns mean."""
