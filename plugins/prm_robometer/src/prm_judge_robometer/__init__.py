"""The RoboMeter judge, client and server."""
