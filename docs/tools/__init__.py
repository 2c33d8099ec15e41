"""The programs that write the generated pages, check the docstrings and build the site."""
