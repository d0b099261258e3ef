"""The program of a call's job. It travels as source, so that a host needs only Python and cloudpickle.

Any Python 3 must get as far as the check of its version.
"""

import binascii
import os
import sys

PREFIX = "MOORAGE_CALL_"
# Each is a variable with that prefix, or if it is large, a file of that name in the sandbox.
FUNCTION, ARGUMENTS = "FUNCTION", "ARGUMENTS"
RESULT_FILE = "result.pickle"
RAISED_EXIT_CODE = 1
_UNFIT_EXIT_CODE = 2


def python_version() -> str:
    return f"{sys.implementation.name} {sys.version_info[0]}.{sys.version_info[1]}"


def main() -> int:
    given = {
        name[len(PREFIX) :]: os.environ.pop(name) for name in list(os.environ) if name.startswith(PREFIX)
    }
    sandbox = os.environ["MOORAGE_SANDBOX"]
    if given["PYTHON"] != python_version():
        return _refuse(
            f"The call was pickled by {given['PYTHON']}, but {sys.executable} is {python_version()}. "
            "Name a matching interpreter, as in Executor(python=PATH)."
        )
    try:
        import cloudpickle
    except ImportError:
        return _refuse(f"{sys.executable} lacks cloudpickle. Install it there: pip install cloudpickle")
    sys.path[:0] = filter(None, given["PATH"].split(os.pathsep))

    def read(name: str) -> bytes:
        if name in given:
            return binascii.a2b_base64(given[name])
        with open(f"{sandbox}/{PREFIX}{name}", "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            return file.read()

    trace = ""
    try:
        function, (args, kwargs) = cloudpickle.loads(read(FUNCTION)), cloudpickle.loads(read(ARGUMENTS))
        outcome = cloudpickle.dumps(function(*args, **kwargs))
    except BaseException as error:
        import traceback

        own_frame = error.__traceback__
        trace = "".join(traceback.format_exception(type(error), error, own_frame and own_frame.tb_next))
        sys.stderr.write(trace)
        try:
            outcome = cloudpickle.dumps(error)
        except Exception:
            outcome = b""  # The caller still gets the traceback.
    with open(f"{sandbox}/{RESULT_FILE}", "wb") as file:  # noqa: PTH123
        cloudpickle.dump((trace, outcome), file)
    return RAISED_EXIT_CODE if trace else 0


def _refuse(words: str) -> int:
    print(words, file=sys.stderr)
    return _UNFIT_EXIT_CODE


if __name__ == "__main__":
    sys.exit(main())
