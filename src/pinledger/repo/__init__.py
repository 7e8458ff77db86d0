"""A repository's files: the work tree, git revisions, ignore files, globs and writes."""
