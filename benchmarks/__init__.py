"""Times the public interfaces beside CLIPS and hand-written Python. Run: python -m benchmarks"""
