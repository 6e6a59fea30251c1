"""RobotArena Infinity's final-window score and Bradley-Terry ranking."""
