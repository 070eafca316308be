"""The parts of test_chaos.py. docs/testing.md has the method."""
