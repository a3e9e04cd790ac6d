"""The language server. Read `project`, `index` and then the features. Only `server` knows the protocol."""
