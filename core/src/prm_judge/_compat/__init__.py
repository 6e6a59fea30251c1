"""All that the core knows of PRM-as-a-Judge 1.5: its adapters, flags and run folders."""
