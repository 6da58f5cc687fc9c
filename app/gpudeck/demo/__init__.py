"""The simulated lab: the real probe, checks, launchers and supervisor on made-up hardware."""
