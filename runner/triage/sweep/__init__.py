"""The triage of many reports at once, in one pool."""
