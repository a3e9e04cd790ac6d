"""From the text of a knowledge base to its syntax tree."""
