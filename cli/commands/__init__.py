"""One module for each group of commands. Each imports its heavy parts only when it runs, so help is quick."""
