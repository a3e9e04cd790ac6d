"""The file formats and the inference methods that networks support. Importing this loads no algorithm."""

FORMATS = {".bif": "bif", ".xml": "xmlbif", ".xmlbif": "xmlbif", ".bifxml": "xmlbif", ".net": "hugin"}
SUFFIXES = frozenset(suffix + packing for suffix in FORMATS for packing in ("", ".gz"))
METHODS = ("auto", "exact", "direct", "rejection", "likelihood_weighting", "gibbs")
