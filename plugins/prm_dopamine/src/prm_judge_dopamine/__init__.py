"""The Robo-Dopamine judge."""
