"""From syntax to a checked program, and from that to a plan of array steps."""
