"""Policies: a file of actions and plugins, compiled to the rules that a round follows."""
