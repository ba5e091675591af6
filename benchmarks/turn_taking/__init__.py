"""Replays recorded turns through the endpointer of live calls, in sample time."""
