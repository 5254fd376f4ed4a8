"""Commands: parse, call a job, print. Jobs are imported inside each command, so that `--help` is quick."""
