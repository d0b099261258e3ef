"""The api: authenticates, validates, sends commands and answers queries."""
