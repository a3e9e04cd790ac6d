"""Tools for the authors of knowledge bases, one to a folder. docs/internals/tools.md walks through them."""
