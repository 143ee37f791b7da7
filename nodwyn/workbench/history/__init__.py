"""Tasks for `nodwyn compare`, made from the bug fixes in a repository's history."""
