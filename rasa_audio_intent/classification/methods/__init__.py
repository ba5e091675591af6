"""One implementation of `IntentMethod` per value of the `method` option."""
