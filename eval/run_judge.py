"""PRM-as-a-Judge 1.5's name for the `prmjudge` command."""

import runpy

if __name__ == "__main__":
    runpy.run_module("prm_judge", run_name="__main__")
