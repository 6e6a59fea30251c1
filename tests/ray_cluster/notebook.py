"""Two runs in one process, the second on a connection that the user made."""

import sys

import ray

import prm_judge

manifest, address, *plugins = sys.argv[1:]
for name in ("ours", "theirs"):
    if name == "theirs":
        ray.init(address)
    options = {"executor": "ray", "ray_address": address, "workers": 1, "plugins": plugins}
    run = prm_judge.run(manifest, run_root=f"{manifest}.{name}", **options)
    print(f"{name}: {len(run.scored)} scored, connected: {ray.is_initialized()}")
