"""`python -m ampdiff.lab CONFIG ROOT JOB`: the process of one job."""

import os
import sys

from ampdiff.system.processes import leave_parent


def main() -> None:
    leave_parent()
    config_path, root, job = sys.argv[1:]
    # With the user's own configuration, the project is the working folder.
    os.chdir(root)
    from ampdiff.lab.worker import work

    work(config_path, job)


if __name__ == "__main__":
    main()
