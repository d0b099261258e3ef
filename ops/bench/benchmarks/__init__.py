"""Each module here is a benchmark, named after its file. To add one, add a file.

The first line of its docstring is its summary. It defines `measure(options: Options) -> Iterator[Sample]`,
and yields a sample of each figure in each repeat. If it cannot run here, it raises Skipped.
"""
