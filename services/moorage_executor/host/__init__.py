"""The host executor: runs jobs as plain processes on the machine that it is on."""
