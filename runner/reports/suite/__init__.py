"""What is written about a project's tests."""
